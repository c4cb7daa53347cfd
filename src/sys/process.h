#pragma once

#include <sys/types.h>

#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "sys/fd.h"

namespace dirwatch::sys {

struct Launch {
  std::string program;  ///< A path; it is not looked up.
  std::vector<std::string> arguments;
  std::vector<std::string> variables{};  ///< NAME=value, on top of this process's own.
  int input = -1;                        ///< Negative for /dev/null.
  int output = -1;                       ///< Negative to share this process's stdout.
};

/// One run of a program, in a process group of its own, with default signal handling and no
/// descriptors but the standard three. One thread runs it, and any other may signal it.
class Child {
 public:
  /// Returns what went wrong, unless it exited with status 0.
  std::optional<std::string> run(const Launch& launch);
  /// Signals the whole group; run() then waits until that is empty or was sent SIGKILL. Before
  /// run(), it keeps the program from starting.
  void signal(int number);
  /// Whether a signal came before run() was over.
  bool was_signalled();

 private:
  void await_group();

  std::mutex mutex_;
  pid_t group_ = 0;
  int signal_ = 0;
  bool over_ = false;
};

/// Finds a program as the shell would. Throws if there is none that can be executed.
std::string find_program(const std::string& name);

/// Closes `fd` at a moment when no child that is being started holds a copy, so that the file is
/// really closed on return.
void close_for_good(Fd& fd);

}  // namespace dirwatch::sys
