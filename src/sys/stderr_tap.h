#pragma once

#include <functional>
#include <memory>
#include <string>

#include "sys/fd.h"

namespace dirwatch::sys {

/// A pipe that stands in for a child's stderr. A thread passes on all that comes, for as long as
/// anything has the pipe open, and remembers the end of it.
///
/// A write to a pipe whose reader has died kills the writer. So a second process holds each pipe
/// too, and takes over the passing on when this one has gone.
class StderrTap {
 public:
  /// Starts that second process, unless stderr is a terminal. It is a copy of this one, so the call
  /// has to come before any thread, and before much memory is in use.
  static void enable();
  /// Ends and reaps that process, unless something that a child has left behind still needs it.
  static void disable();
  /// Null if taps are not enabled, or none can be had now.
  static std::unique_ptr<StderrTap> open();

  int child_end() const { return child_end_.get(); }
  /// Once the child has exited: waits until what it wrote is passed on, unless `gives_up` says so,
  /// and returns the last 2 KiB.
  std::string finish(const std::function<bool()>& gives_up);

 private:
  struct Relay;

  Fd child_end_;
  std::shared_ptr<Relay> relay_;
};

}  // namespace dirwatch::sys
