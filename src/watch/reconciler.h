#pragma once

#include "watch/mounts.h"

namespace dirwatch {

/// Makes the tree agree with listings, and turns each difference into a finding. Start-up, a new
/// directory, an overflow, a poll and a PATH that leads somewhere new all end here.
class Reconciler {
 public:
  enum class Source : uint8_t { Scan, Poll };

  Reconciler(Workspace& work, Mounts& mounts) : work_(work), mounts_(mounts) {}

  /// Numbers the scans, so that a poll can tell whether a later scan has overtaken it.
  uint32_t next_scan() { return ++scans_; }
  /// The inbox must have been pulled since the listing was made.
  void apply(Listing listing, Source source, uint32_t scan);
  /// Removes a sub-directory from the tree, with `kind` for each file in it.
  void remove(Directory& top, EventKind kind);

  /// The number of differences that were absorbed since the last call.
  size_t take_absorbed() { return std::exchange(absorbed_, 0); }

 private:
  bool is_trustworthy(Directory& directory, const Listing& listing, Source source, uint32_t scan);
  bool has_former_name(Directory& directory, int watch);
  void set_sight(Directory& directory, const Listing& listing);
  void explain_polling(const Directory& directory, int watch_error);
  void compare_files(Directory& directory, Listing& listing, Source source);
  void compare_subdirectories(Directory& directory, const Listing& listing, Source source);
  void absorb(Directory& directory, FileEntry& entry);
  void depart(Directory& directory, FileTable files, EventKind kind);

  Workspace& work_;
  Mounts& mounts_;
  std::set<int> explained_;
  uint32_t scans_ = 0;
  size_t absorbed_ = 0;
};

}  // namespace dirwatch
