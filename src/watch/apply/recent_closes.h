#pragma once

#include <array>
#include <functional>
#include <string_view>

#include "sys/inotify.h"

namespace dirwatch {

/// Remembers the names whose last event was a close, selected or not. An upload is usually closed
/// under a temporary name and then renamed, and without a lease only that close proves it finished.
/// The table is small and forgets. All that costs is that a finished file counts as a guess.
class RecentCloses {
 public:
  /// Sees each event. Returns whether the file that it is about had been closed before it.
  bool note(const sys::InotifyEvent& event) {
    if ((event.mask & IN_Q_OVERFLOW) != 0) slots_ = {};
    if ((event.mask & IN_ISDIR) != 0) return false;
    const size_t key = std::hash<std::string_view>{}(event.name) + static_cast<size_t>(event.wd);
    size_t& slot = slots_[key % slots_.size()];
    const bool is_arrival = (event.mask & IN_MOVED_TO) != 0;
    const bool was_closed = is_arrival ? moving_ == event.cookie : slot == key;
    if ((event.mask & IN_CLOSE_WRITE) != 0 || (is_arrival && was_closed)) {
      slot = key;
    } else if (slot == key && event.mask != IN_ATTRIB) {
      slot = 0;
    }
    if ((event.mask & IN_MOVED_FROM) != 0 && was_closed) moving_ = event.cookie;
    return was_closed;
  }

 private:
  std::array<size_t, 1024> slots_{};
  uint32_t moving_ = 0;  ///< The cookie of the last closed file to be renamed.
};

}  // namespace dirwatch
