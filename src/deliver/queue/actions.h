#pragma once

#include "deliver/exec/command.h"
#include "deliver/files/output_directory.h"

namespace dirwatch {

/// The commands and destinations that the options name, checked at start. Jobs share them.
struct System {
  /// Throws if a command is not found or a destination cannot be written.
  explicit System(const DeliveryOptions& options);

  /// Throws if the destinations do not go with these PATHs.
  void set_inputs(const std::vector<std::string>& paths);
  uint64_t highest_batch() const { return last_batch; }

  uint64_t last_batch = 0;
  uint64_t jobs;  ///< How many may run at once.
  bool nanoseconds;
  bool names_outputs;
  std::optional<Command> command;
  std::optional<sys::Launch> batch_command;
  std::optional<OutputDirectory> output;
  std::optional<Destination> done;
  std::optional<Destination> failed;
};
using Actions = System;

inline std::shared_ptr<System> open_system(const DeliveryOptions& options) {
  return std::make_shared<System>(options);
}

}  // namespace dirwatch
