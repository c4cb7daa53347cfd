#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "sys/spawn.h"

namespace dirwatch::sys {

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

}  // namespace dirwatch::sys
