#pragma once

#include "watch/apply/link_table.h"
#include "watch/pending/pending_files.h"

namespace dirwatch {

/// Makes the tree agree with listings, and turns each difference into a finding. Start-up, a new
/// directory, an overflow, a poll and a PATH that leads somewhere new all end here. Only this class
/// takes a directory out of the tree, and so out of every list that points to it.
class Reconciler {
 public:
  Reconciler(Core& core, PendingFiles& pending) : links(core), core_(core), pending_(pending) {}

  void apply(Listing listing, uint32_t crawl);
  bool has_findings() const {
    return !departures_.empty() || !arrivals_.empty() || !new_access_.empty();
  }
  /// Passes the next few findings on, removals first, and returns how many.
  size_t report_findings();
  /// The number of differences that were absorbed since the last call.
  size_t take_absorbed() { return std::exchange(absorbed_, 0); }

  /// Removes a sub-directory from the tree, with `kind` for each file in it.
  void remove(Directory& top, EventKind kind);
  /// Stops watching and polling a subtree. Its files stay known.
  void detach(Directory& top);
  /// Whether a waiting event takes the directory away. If so it is detached at once, since after a
  /// gap it may have been elsewhere for some time.
  bool detach_if_departing(Directory& top);
  /// For a name that is a symlink, and may lead elsewhere now. It need not be known.
  void follow_again(Directory& holder, const std::string& name, EventKind arrival);

  LinkTable links;

 private:
  /// A known file whose name has been taken by one of the arrivals.
  struct Displaced {
    Directory& directory;
    FileTable former{};  ///< It has just the one entry.
  };

  bool is_trustworthy(Directory& directory, const Listing& listing, uint32_t crawl);
  bool has_former_name(Directory& directory, int watch);
  void watch_or_poll(Directory& directory, const Listing& listing);
  void explain_polling(const Directory& directory, int watch_error);
  void tell_of_share(const Directory& directory);
  void compare_files(Directory& directory, Listing& listing);
  bool carry_over(Directory& directory, FileEntry& entry, const FileTable& known,
                  FileEntry& before);
  void find_vacated_names();
  void vacate(const std::string& prefix, std::string_view name, const Stamp& found);
  void add_arrivals(Directory& directory, Listing& listing);
  bool proves_gone(const Listing& listing, std::string_view name, bool is_directory);
  void compare_subdirectories(Directory& directory, const Listing& listing);
  void absorb(Directory& directory, FileEntry& entry);
  void depart(Directory& directory, FileTable files, EventKind kind);

  Core& core_;
  const WatchOptions& options_ = core_.options;
  PendingFiles& pending_;

  Findings departures_;
  Findings arrivals_;
  Findings new_access_;
  std::multimap<uint64_t, Displaced> displaced_;  ///< By identity.
  std::set<int> explained_;  ///< The reasons for polling that the user has been told of.
  bool has_told_of_share_ = false;
  size_t absorbed_ = 0;
};

}  // namespace dirwatch
