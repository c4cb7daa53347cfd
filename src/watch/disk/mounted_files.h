#pragma once

#include <map>
#include <mutex>

#include "watch/disk/kernel.h"

namespace dirwatch {

/// Lets a directory's watch hear of the files that are mounted in it. The kernel tells of a write
/// only to the file itself and to the directory that it was mounted from. So such a file has a
/// watch of its own, whose events are given the directory's watch and the file's name.
class MountedFiles {
 public:
  /// Returns as Inotify::add() does. Any thread may call it.
  int watch(sys::Inotify& inotify, const std::string& path, const WatchedName& name);
  /// Puts the events from `first` on under those names.
  void translate(std::deque<sys::InotifyEvent>& events, size_t first);

 private:
  struct Mounted {
    std::string path;
    uint64_t device = 0;
    uint64_t inode = 0;
  };

  std::mutex mutex_;
  std::map<int, std::map<WatchedName, Mounted>> by_watch_;  ///< One file can be mounted twice.
};

}  // namespace dirwatch
