#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "sys/clock.h"

namespace dirwatch {

enum class Verb : uint8_t {
  Stop,
  Resume,
  Start,
  Add,
  Remove,
  Status,
  Checkpoint,
  Reset,
  Retry,
  Forget,
  Health,
  Metrics
};

inline bool needs_path(Verb verb) {
  return verb == Verb::Add || verb == Verb::Remove || verb == Verb::Forget;
}

inline bool takes_path(Verb verb) {
  return needs_path(verb) || verb == Verb::Retry;
}

/// Whether it changes nothing, and its reply is the point.
inline bool is_question(Verb verb) {
  return verb == Verb::Status || verb == Verb::Health || verb == Verb::Metrics;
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
  Retried,
  Forgotten,
  Healthy,
  Metrics,

  BadRequest,  ///< This one and those after it are errors.
  TooLong,
  UnknownCommand,
  BadPath,
  UnknownPath,
  NoState,
  CheckpointFailed,
  Halted,
  Unhealthy,
  Exiting,
};

constexpr auto kMessageIds = std::to_array<std::string_view>(
    {"stopped",           "resumed",  "started",         "added",     "removed",      "status",
     "checkpointed",      "reset",    "retried",         "forgotten", "healthy",      "metrics",
     "bad_request",       "too_long", "unknown_command", "bad_path",  "unknown_path", "no_state",
     "checkpoint_failed", "halted",   "unhealthy",       "exiting"});
static_assert(kMessageIds.size() == static_cast<size_t>(MessageId::Exiting) + 1);

struct Status {
  struct Path {
    std::string path;
    std::string_view condition;
  };
  struct Waiting {
    std::string path;
    std::string reason;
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
  uint64_t failed_files = 0;
  uint64_t overflows = 0;
  uint64_t resets = 0;
  std::optional<WallTime> last_delivered{};
  std::optional<WallTime> oldest_owed{};
  std::vector<Waiting> waiting{};
  std::vector<std::string> troubles{};  ///< Why it is not healthy.
};

struct Reply {
  MessageId id = MessageId::BadRequest;
  std::string message;
  std::optional<Status> status{};

  bool ok() const { return id < MessageId::BadRequest; }
};

}  // namespace dirwatch
