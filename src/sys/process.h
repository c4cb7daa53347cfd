#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <shared_mutex>
#include <string>
#include <vector>

namespace dirwatch::sys {

struct Launch {
  std::string program;  ///< A path; it is not looked up.
  std::vector<std::string> arguments;
  std::vector<std::string> variables{};  ///< NAME=value, on top of this process's own.
  int input = -1;                        ///< Negative for /dev/null.
  int output = -1;                       ///< Negative to share this process's stdout.
  std::vector<int> kept{};  ///< Close-on-exec descriptors that this child inherits all the same.
};

/// How a run of a program has ended.
struct Exit {
  int start_error = 0;          ///< The errno value, if it could not be started.
  std::optional<int> status{};  ///< If it exited by itself.
  std::string problem{};        ///< Empty if that status is 0.
  bool interrupted = false;     ///< By Ctrl-C, while it had the terminal.
};

/// One run of a program. One thread runs it, and any other may signal it.
class Process {
 public:
  virtual ~Process() = default;

  virtual Exit run(const Launch& launch) = 0;
  /// As run(), but what the program leaves behind counts as part of it: `on_exit` is told when it
  /// exits, and the call returns only after a signal(). None of it outlives this process.
  virtual Exit supervise(const Launch& launch, const std::function<void(const Exit&)>& on_exit) = 0;
  /// Signals the whole process group, which is then waited for. Before the start, it keeps the
  /// program from starting.
  virtual void signal(int number) = 0;
};

/// A child in a process group of its own, with default signal handling and the descriptors that
/// this process inherited. If it asks for the terminal, it gets that where this process has it to
/// give.
std::unique_ptr<Process> new_child();

/// Finds a program as the shell would. Throws if there is none that can be executed.
std::string find_program(const std::string& name);

// A child that is being started has a copy of every descriptor for a moment.

/// Waits until none is being started, and keeps it so for as long as the lock is held.
std::unique_lock<std::shared_mutex> hold_spawns();
/// It grows when a start begins, and again when that is over.
uint64_t spawns_so_far();

}  // namespace dirwatch::sys
