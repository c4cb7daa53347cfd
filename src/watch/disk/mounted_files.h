#pragma once

#include <map>
#include <mutex>
#include <vector>

#include "watch/disk/kernel.h"

namespace dirwatch {

/// Lets a directory's watch hear of the files that are mounted in it. The kernel tells of a write
/// only to the file itself and to the directory that it was mounted from. So such a file has a
/// watch of its own, whose events are given the directory's watch and the file's name.
class MountedFiles {
 public:
  /// Returns as Inotify::add() does. Any thread may call it.
  int watch(sys::Inotify& inotify, const std::string& path, const WatchedName& name) {
    const int wd =
        inotify.add(path, IN_MODIFY | IN_CLOSE_WRITE | IN_ATTRIB | IN_DONT_FOLLOW | IN_MASK_ADD);
    const sys::FileInfo info = sys::stat_path(path, sys::Follow::No);
    const std::lock_guard lock(mutex_);
    if (wd > 0) by_watch_[wd][name] = {path, info.device, info.inode};
    return wd;
  }

  /// Puts the events from `first` on under those names.
  void translate(std::deque<sys::InotifyEvent>& events, size_t first) {
    const std::lock_guard lock(mutex_);
    if (by_watch_.empty()) return;
    const auto start = events.begin() + static_cast<std::ptrdiff_t>(first);
    const std::vector<sys::InotifyEvent> fresh(start, events.end());
    events.resize(first);
    for (const sys::InotifyEvent& event : fresh) {
      const auto found = by_watch_.find(event.wd);
      if (found == by_watch_.end()) {
        events.push_back(event);
      } else if ((event.mask & (IN_IGNORED | IN_UNMOUNT)) != 0) {
        by_watch_.erase(found);
      } else {
        // The watch stays with the file when that is unmounted, and the name shows another.
        std::erase_if(found->second, [](const auto& it) {
          const sys::FileInfo now = sys::stat_path(it.second.path, sys::Follow::No);
          return now.error == 0 && (now.device != it.second.device || now.inode != it.second.inode);
        });
        for (const auto& [as, mounted] : found->second)
          events.push_back({as.wd, event.mask, 0, as.name});
      }
    }
  }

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
