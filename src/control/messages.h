#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace dirwatch {

enum class Verb : uint8_t { Stop, Resume, Start, Add, Remove, Status, Checkpoint, Reset };

inline bool takes_path(Verb verb) {
  return verb == Verb::Add || verb == Verb::Remove;
}

struct Request {
  Verb verb = Verb::Status;
  std::string path{};  ///< As it was sent.
};

/// What became of a request. Clients rely on the names, and dirwatch(1) lists them.
enum class MessageId : uint8_t {
  Stopped,
  Resumed,
  Started,
  Added,
  Removed,
  Status,
  Checkpointed,
  Reset,

  BadRequest,  ///< This one and those after it are errors.
  TooLong,
  UnknownCommand,
  BadPath,
  UnknownPath,
  NoState,
  CheckpointFailed,
  Halted,
  Exiting,
};

constexpr auto kMessageIds = std::to_array<std::string_view>(
    {"stopped", "resumed", "started", "added", "removed", "status", "checkpointed", "reset",
     "bad_request", "too_long", "unknown_command", "bad_path", "unknown_path", "no_state",
     "checkpoint_failed", "halted", "exiting"});
static_assert(kMessageIds.size() == static_cast<size_t>(MessageId::Exiting) + 1);

struct Status {
  struct Path {
    std::string path;
    std::string_view condition;
  };

  std::string_view state;
  std::vector<Path> paths{};
  uint64_t available_watches = 0;
  uint64_t kernel_watches = 0;
  uint64_t known = 0;
  uint64_t held = 0;
  uint64_t queued = 0;
  uint64_t delivered = 0;
  uint64_t failed = 0;
  uint64_t overflows = 0;
  uint64_t resets = 0;
};

struct Reply {
  MessageId id = MessageId::BadRequest;
  std::string message;
  std::optional<Status> status{};

  bool ok() const { return id < MessageId::BadRequest; }
};

}  // namespace dirwatch
