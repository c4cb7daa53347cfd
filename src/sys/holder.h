#pragma once

#include <sys/types.h>

#include <cerrno>
#include <csignal>
#include <functional>
#include <optional>
#include <thread>

#include "sys/clock.h"

namespace dirwatch::sys {

/// A killed process does not let go of a lock or a socket at once: it takes a moment to die, and a
/// child that it was starting keeps copies of its descriptors until exec. So a holder is given that
/// moment, and one that is no longer there is given longer.
///
/// `find_holder` returns the pid of the process that took the thing, 0 if that is unknown, and
/// nothing once it is free. Returns whether it came free.
inline bool outwait_holder(const std::function<std::optional<pid_t>()>& find_holder) {
  constexpr Duration kToDie = 200ms;
  constexpr Duration kToExec = 5s;
  const Instant start = std::chrono::steady_clock::now();
  while (const std::optional<pid_t> holder = find_holder()) {
    const bool is_gone = *holder > 0 && ::kill(*holder, 0) != 0 && errno == ESRCH;
    if (std::chrono::steady_clock::now() - start > (is_gone ? kToExec : kToDie)) return false;
    std::this_thread::sleep_for(10ms);
  }
  return true;
}

}  // namespace dirwatch::sys
