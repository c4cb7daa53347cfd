#pragma once

#include <string>

#include "sys/clock.h"

namespace dirwatch {

/// Tells a service manager that has set $WATCHDOG_USEC that the event loop is still turning.
class Watchdog {
 public:
  /// Reads $NOTIFY_SOCKET and takes its own variables out of the environment. So it must be made
  /// before the Announcer, and before any thread.
  Watchdog();

  void step(Instant now);
  Instant next_step() const { return next_; }

 private:
  std::string socket_;
  Duration period_{};
  Instant next_ = kNever;
};

}  // namespace dirwatch
