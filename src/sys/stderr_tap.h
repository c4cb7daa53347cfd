#pragma once

#include <atomic>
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

  /// If taps are not enabled, or none can be had now, it has no child's end and keeps nothing.
  StderrTap();

  int child_end() const { return child_end_.get(); }
  /// Once the child has exited: waits until what it wrote is passed on, or else until `signal` is
  /// set, and returns the last 2 KiB.
  std::string finish(const std::atomic<int>& signal);

 private:
  struct Relay;

  Fd child_end_;
  std::shared_ptr<Relay> relay_;
};

}  // namespace dirwatch::sys
