#pragma once

#include <vector>

#include "compat/watch_tree.h"
#include "sys/file.h"

namespace dirwatch::compat {

/// Files that were in a directory before its watch, and so may have been closed unheard. Each is
/// due one CLOSE_WRITE: the kernel's if that is still to come, and otherwise a made-up one.
///
/// A lease tells which. Where none can be had (another user's file, a network mount), a file
/// counts as finished after a second without change. SIGIO must be ignored.
class UnclosedFiles {
 public:
  explicit UnclosedFiles(WatchTree& tree) : tree_(tree) {}

  void add(const Place& place, Instant now);
  bool empty() const { return files_.empty(); }
  Instant next_look() const;

  /// Looks at a slice of the files that are due, and returns those that are finished.
  std::vector<Place> look(Instant now);
  /// Must see every event, in order. Returns whether it takes away a file that has yet to get its
  /// close, which must then be reported first.
  bool note(const sys::InotifyEvent& event);
  /// For a finished file, after the events that were queued by then: whether it lacks its close.
  bool take(const Place& place) { return files_.erase(place) > 0; }

 private:
  struct File {
    Instant due;
    Instant added;
    Instant quiet_since;
    bool has_writer = false;
    sys::FileInfo info{.error = ENOENT};  ///< At the last look.
  };

  WatchTree& tree_;
  std::map<Place, File> files_;
  std::multimap<Instant, Place> schedule_;  ///< May still list files that were settled since.
};

}  // namespace dirwatch::compat
