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
/// Stops this process's group, as Ctrl-Z would have, and returns when it is continued.
void suspend_own_group();

/// The kernel drops a signal that would kill process 1 of a container. This has SIGINT and SIGTERM
/// end such a process all the same, for as long as they are not blocked.
void let_signals_end_init();
/// Reaps the processes that this one has adopted, as process 1 or as a subreaper. The kernel gives
/// those to the first thread, which has to be the caller. It looks only at that thread's children,
/// so it cannot take the exit status of a command from the thread that started it.
void reap_orphans();

struct Signal {
  int number;
  bool is_from_kernel;  ///< As from a key at the terminal, and not from kill(2).
};

/// Signals as something to poll for. It must be made before any thread is. Taking from it also
/// reaps the orphans that have ended.
class SignalQueue {
 public:
  explicit SignalQueue(std::initializer_list<int> numbers);

  int fd() const { return fd_.get(); }
  std::optional<Signal> take();

 private:
  Fd fd_;
};

}  // namespace dirwatch::sys
