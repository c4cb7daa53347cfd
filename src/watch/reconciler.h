#pragma once

#include "watch/workspace.h"

namespace dirwatch {

/// Makes the tree agree with listings, and turns each difference into a finding. Start-up, a new
/// directory, an overflow, a poll and a PATH that leads somewhere new all end here.
class Reconciler {
 public:
  enum class Source : uint8_t { Scan, Poll };

  explicit Reconciler(Workspace& work) : work_(work), mounts_(work.listener.recall_mounts()) {}

  /// Numbers the scans, so that a poll can tell whether a later scan has overtaken it.
  uint32_t next_scan() { return ++scans_; }
  /// The inbox must have been pulled since the listing was made.
  void apply(Listing listing, Source source, uint32_t scan);
  /// Removes a sub-directory from the tree, with `kind` for each file in it.
  void remove(Directory& top, EventKind kind);
  /// Learns which mount a root is on now, or that the one it was on has gone.
  void check_mount(Root& root);

  /// The number of differences that were absorbed since the last call.
  size_t take_absorbed() { return std::exchange(absorbed_, 0); }
  /// Whether any file was kept because its mount had gone.
  bool missed_a_mount() const { return !told_of_mounts_.empty(); }

 private:
  bool is_trustworthy(Directory& directory, const Listing& listing, Source source, uint32_t scan);
  bool has_former_name(Directory& directory, int watch);
  void set_sight(Directory& directory, const Listing& listing);
  void explain_polling(const Directory& directory, int watch_error);
  void check_mount(Directory& directory, const Listing& listing);
  void compare_files(Directory& directory, Listing& listing, Source source);
  void compare_subdirectories(Directory& directory, const Listing& listing, Source source);
  void absorb(Directory& directory, FileEntry& entry);
  void depart(Directory& directory, FileTable files, EventKind kind);
  void remember_mount(const std::string& mount_point);
  void tell_of_mount(const Directory& directory);

  Workspace& work_;
  /// Every mount point that was ever seen. An unmounted one looks like an empty directory, and
  /// device numbers change from boot to boot, so only this tells the two apart.
  std::set<std::string> mounts_;
  std::set<std::string> told_of_mounts_;
  std::set<int> explained_;
  uint32_t scans_ = 0;
  size_t absorbed_ = 0;
};

}  // namespace dirwatch
