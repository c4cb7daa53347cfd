#pragma once

#include <sys/types.h>
#include <termios.h>

#include <atomic>
#include <memory>

#include "sys/fd.h"

namespace dirwatch::sys {

/// The controlling terminal, on loan to one process group at a time, as a shell would give it.
class TerminalLoan {
 public:
  /// Waits for any other loan to end. Null if this process is not in the terminal's foreground, or
  /// once `signal` is set.
  static std::unique_ptr<TerminalLoan> lend_to(pid_t group, const std::atomic<int>& signal);

  TerminalLoan(Fd terminal, pid_t group);
  TerminalLoan(const TerminalLoan&) = delete;
  TerminalLoan& operator=(const TerminalLoan&) = delete;
  /// Takes the terminal back, with the settings that it had.
  ~TerminalLoan();

 private:
  Fd terminal_;
  pid_t group_;
  termios settings_{};
};

/// Drops what has been typed and not read, if this process is in the foreground. Returns whether
/// stdin is its terminal.
bool discard_typed_input();
/// Waits for a line on that terminal. Returns false if it hangs up, or once `cancel_fd` is
/// readable.
bool await_enter(int cancel_fd);

struct WindowSize {
  size_t columns = 80;
  size_t lines = 24;
};
/// That of stdout, or the usual one if the terminal does not say.
WindowSize window_size();
/// Whether stdout is this process's terminal, and another job is in its foreground.
bool is_in_background();
/// How many columns a terminal gives to a text, which must be printable().
size_t display_width(std::string_view text);

}  // namespace dirwatch::sys
