#pragma once

#include "watch/listener.h"
#include "watch/tree.h"

namespace dirwatch {

/// Turns a change of the tree into an event, and decides whether the user is to see it.
class Reporter {
 public:
  Reporter(const WatchOptions& options, WatchListener& listener)
      : options_(options), listener_(listener) {}

  /// Sets the time that the following events carry.
  void set_time(WallTime now) { now_ = now; }
  WallTime time() const { return now_; }

  bool may_probe(const Directory& directory) const {
    return options_.use_leases && !directory.file_system.is_remote;
  }

  /// Announces the version that `entry` holds.
  void added(const Directory& directory, FileEntry& entry, std::string path, EventKind kind);
  /// Takes the version that `entry` holds as known, with no word to the user.
  void absorbed(const Directory& directory, FileEntry& entry);
  /// Gives an announced file the mtime that was set on it afterwards.
  void restamped(const Directory& directory, FileEntry& entry, WallTime mtime);
  void removed(const Root& root, const FileEntry& entry, std::string path, EventKind kind,
               ScanMode mode = ScanMode::Report);
  void scan_ended();

 private:
  Change event_for(const Root& root, const FileEntry& entry, std::string path,
                   EventKind kind) const;
  void pass_on(const Root& root, Change&& event, bool silent,
               std::optional<WallTime> former_mtime = {});

  const WatchOptions& options_;
  WatchListener& listener_;
  WallTime now_;
};

}  // namespace dirwatch
