#pragma once

#include <csignal>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <shared_mutex>
#include <string>
#include <vector>

#include "sys/clock.h"

namespace dirwatch::sys {

/// How a program is ended: by this signal, and by SIGKILL if it is still there after this time.
struct StopRule {
  int signal = SIGTERM;
  Duration timeout = 2s;
};

struct Launch {
  std::string program;  ///< A path; it is not looked up.
  std::vector<std::string> arguments;
  std::vector<std::string>
      variables{};            ///< NAME=value on top of this process's own, or NAME to unset.
  int input = -1;             ///< Negative for /dev/null.
  int output = -1;            ///< Negative to share this process's stdout.
  std::vector<int> kept{};    ///< Close-on-exec descriptors that this child inherits all the same.
  bool keeps_stderr = false;  ///< For Exit::stderr_tail. See StderrTap for where that works.
  StopRule stop{};            ///< For a Ctrl-C while it has the terminal.
};

/// How a run of a program has ended.
struct Exit {
  int start_error = 0;          ///< The errno value, if it could not be started.
  std::optional<int> status{};  ///< If it exited by itself.
  std::string problem{};        ///< Empty if that status is 0.
  bool interrupted = false;     ///< By Ctrl-C, while it had the terminal.
  std::string stderr_tail{};    ///< The last 2 KiB, as raw bytes.
};

/// One run of a program. One thread runs it, and any other may signal it.
class Process {
 public:
  virtual ~Process() = default;

  virtual Exit run(const Launch& launch) = 0;
  /// As run(), but what the program leaves behind counts as part of it, in whichever process group:
  /// `on_exit` is told when it exits, and the call returns only after a signal(). Its own group
  /// does not outlive this process. Only one program may be supervised at a time, with no other
  /// running.
  virtual Exit supervise(const Launch& launch, const std::function<void(const Exit&)>& on_exit) = 0;
  /// Signals the whole process group, which is then waited for. Before the start, it keeps the
  /// program from starting.
  virtual void signal(int number) = 0;
};

/// A child in a process group of its own, with default signal handling and the descriptors that
/// this process inherited. If it asks for the terminal, it gets that where this process has it to
/// give.
std::unique_ptr<Process> new_child();

/// Runs a helper in a session of its own, with no input and no stderr. Returns what it prints, if
/// it exits with status 0.
std::optional<std::string> output_of(Launch launch);

/// Finds a program as the shell would. Throws if there is none that can be executed.
std::string find_program(const std::string& name);

// A child that is being started has a copy of every descriptor for a moment.

/// Waits until none is being started, and keeps it so for as long as the lock is held.
std::unique_lock<std::shared_mutex> hold_spawns();
/// It grows when a start begins, and again when that is over.
uint64_t spawns_so_far();

}  // namespace dirwatch::sys
