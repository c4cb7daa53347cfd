#pragma once

#include <memory>

#include "sys/spawn.h"

namespace dirwatch::sys {

/// One run of a program. One thread runs it, and any other may signal it.
class Process {
 public:
  virtual ~Process() = default;

  virtual Exit run(const Launch& launch) = 0;
  /// Signals the whole process group, which is then waited for. Before the start, it keeps the
  /// program from starting.
  virtual void signal(int number) = 0;
};

/// A child in a process group of its own, with default signal handling and the descriptors that
/// this process inherited. If it asks for the terminal, it gets that where this process has it to
/// give.
std::unique_ptr<Process> new_child();

}  // namespace dirwatch::sys
