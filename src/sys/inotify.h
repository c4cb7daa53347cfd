#pragma once

#include <sys/inotify.h>

#include <cstdint>
#include <deque>
#include <string>

#include "sys/fd.h"

namespace dirwatch::sys {

struct InotifyEvent {
  int wd = -1;
  uint32_t mask = 0;
  uint32_t cookie = 0;
  std::string name;  ///< Empty when the event is about the watched object itself.
};

/// Keeps a queue of events that nobody handles from growing without end. If it was full at the
/// size `before`, those that have come since give way to an overflow, as they would in the kernel.
void drop_past_capacity(std::deque<InotifyEvent>& events, size_t before);

/// An inotify instance that never blocks. add() may be called from any thread.
class Inotify {
 public:
  /// If the kernel refuses an instance, error() says why and every add() fails in that way.
  Inotify();

  int fd() const { return fd_.get(); }
  int error() const { return error_; }

  /// Returns the watch descriptor, or minus the errno value.
  int add(const std::string& path, uint32_t mask);
  void remove(int wd);

  /// Appends every event that was queued when the call began, and perhaps a few later ones.
  /// Every loss has an overflow event somewhere after it.
  void read(std::deque<InotifyEvent>& events);

 private:
  Fd fd_;
  int error_;
};

}  // namespace dirwatch::sys
