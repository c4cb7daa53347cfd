#pragma once

#include <initializer_list>
#include <optional>

#include "sys/fd.h"

namespace dirwatch::sys {

/// Keeps signals pending, in this thread and those it starts, until a SignalQueue takes them.
void block_signals(std::initializer_list<int> numbers);
bool is_ignored(int number);

/// Ends the process as if by an uncaught signal, so that the parent can tell.
[[noreturn]] void die_by(int number);

/// Signals as something to poll for. It must be made before any thread is.
class SignalQueue {
 public:
  explicit SignalQueue(std::initializer_list<int> numbers);

  int fd() const { return fd_.get(); }
  std::optional<int> take();

 private:
  Fd fd_;
};

}  // namespace dirwatch::sys
