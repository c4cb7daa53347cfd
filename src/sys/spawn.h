#pragma once

#include <csignal>
#include <functional>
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

/// How a run of a program has ended.
struct Exit {
  int start_error = 0;          ///< The errno value, if it could not be started.
  std::optional<int> status{};  ///< If it exited by itself.
  std::string problem{};        ///< Empty if that status is 0.
  bool interrupted = false;     ///< By Ctrl-C, while it had the terminal.
  std::string stderr_tail{};  ///< The last 2 KiB, as raw bytes. See StderrTap for where that works.
};

struct Launch {
  std::string program{};  ///< A path; it is not looked up.
  std::vector<std::string> arguments{};
  std::vector<std::string> variables{};  ///< NAME=value to add or replace one, or NAME to unset it.
  int input = -1;                        ///< Negative for /dev/null.
  int output = -1;                       ///< Negative to share this process's stdout.
  std::vector<int> kept{};  ///< Close-on-exec descriptors that this child inherits all the same.
  StopRule stop{};          ///< For a Ctrl-C while it has the terminal.
  /// With this the program is supervised: what it leaves behind counts as part of it, in whichever
  /// process group. This is told when it exits, and the run ends only after a signal. Its own group
  /// does not outlive this process. No other program may run meanwhile.
  std::function<void(const Exit&)> on_exit{};
};

/// Starts a program in a process group of its own, and returns 0 or an errno value. `errors` is its
/// stderr, or negative to share this process's.
int spawn(const Launch& launch, int errors, pid_t& pid, bool has_own_session = false);
/// The same for a program that shares this process's stdin, stdout and stderr, and whose group has
/// a sentinel from the start. The sentinel is the caller's to end, if the program has started.
int spawn_guarded(const Launch& launch, pid_t& pid, pid_t& sentinel);

/// A process that joins a child's group and does nothing. The terminal's signals go only to that
/// group, and the child may catch them, so this is how Ctrl-C and Ctrl-Z are learnt of. If its
/// parent dies, it kills the group. Returns 0 if it cannot be started.
pid_t start_sentinel(pid_t group);
/// Ends and reaps it, unless it is 0, and returns its wait status. A SIGINT that is already on its
/// way to the sentinel ends it before this SIGKILL can.
int end_sentinel(pid_t sentinel);

/// Runs a helper in a session of its own, with no input and no stderr. Returns what it prints, if
/// it exits with status 0.
std::optional<std::string> output_of(Launch launch);

/// The first program of that name in $PATH; empty if there is none.
std::string search_path(const std::string& name);
/// Finds a program as the shell would. Throws if there is none that can be executed.
std::string find_program(const std::string& name);

// A child that is being started has a copy of every descriptor for a moment.

/// Waits until none is being started, and keeps it so for as long as the lock is held.
std::unique_lock<std::shared_mutex> hold_spawns();
/// It grows when a start begins, and again when that is over.
uint64_t spawns_so_far();

}  // namespace dirwatch::sys
