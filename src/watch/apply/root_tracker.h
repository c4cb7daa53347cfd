#pragma once

#include "sys/background.h"
#include "watch/apply/reconciler.h"

namespace dirwatch {

/// Follows each PATH by name: finds where it leads, keeps the watches that tell when that changes,
/// and checks at each sync for the changes that send no event.
class RootTracker {
 public:
  RootTracker(Core& core, Reconciler& reconciler) : core_(core), reconciler_(reconciler) {}

  /// Starts to locate the PATHs that the rescan queue has.
  void locate();
  bool locating() const { return locating_.running(); }
  /// If that is over, asks for a scan of those that were found.
  bool finish_locating();
  /// Tells that those scans are over.
  void on_scan_end();
  /// Takes away the watches of a PATH. Its files stay known.
  void let_go(Root& root);

  /// Runs beside everything else, and has the PATHs that have moved located again.
  void sync();
  Instant next_sync() const { return syncing_.running() ? kNever : next_sync_; }
  void stop();

 private:
  /// What earlier runs delivered, by its directory below the PATH.
  using Recalled = std::map<std::string, FileTable, std::less<>>;
  /// What a background job finds out about one PATH.
  struct Found {
    uint64_t id = 0;
    std::string path;
    bool needs_recall = false;
    bool awaits_file = false;
    WatchedLocation place{};
    /// In an earlier run, a PATH that is a directory may have been a file, or the reverse.
    Recalled as_directory{};
    Recalled as_file{};

    void recall(const Recall& recall, const WatchOptions& options);
  };
  struct Result {
    std::vector<Found> roots;
    std::optional<std::set<std::string>> mount_points;
  };

  void start(sys::Background<Result>& job, Result work, bool with_mounts, bool watches);
  void adopt(Root& root, Found found);
  void unbind_anchors(Root& root);
  void warn_of_absence(const Root& root, int error);
  void move_in(Root& root, bool is_file, Found& found);
  void compare_mounts(std::set<std::string> mount_points);
  bool wants_mounts() const {
    return !options_.scan_only && (options_.looks_at_files() || options_.follows_links);
  }

  Core& core_;
  const WatchOptions& options_ = core_.options;
  Reconciler& reconciler_;

  sys::Background<Result> locating_;
  sys::Background<Result> syncing_;
  std::vector<uint64_t> awaiting_scan_;
  Instant next_sync_ = kNever;
  std::optional<std::set<std::string>> mount_points_;
};

}  // namespace dirwatch
