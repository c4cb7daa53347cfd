#pragma once

#include <array>
#include <functional>
#include <optional>
#include <string>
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

/// The further keys of the reply to `status`.
struct Status {
  struct Remark {
    std::string path;
    std::string text;
  };
  struct Count {
    std::string_view key;
    uint64_t value;
    std::string_view help;
    std::string_view suffix{};  ///< What its name as a metric has after the key.
  };

  std::string_view state;
  std::vector<Remark> paths{};    ///< Each with its condition.
  std::vector<Remark> waiting{};  ///< Each with its reason.
  std::vector<Count> counts{};
  std::optional<WallTime> last_delivered{};
  std::optional<WallTime> oldest_owed{};
};

struct Reply {
  MessageId id = MessageId::BadRequest;
  std::string message;
  std::optional<Status> status{};

  bool ok() const { return id < MessageId::BadRequest; }
};

/// Takes the one reply to a request.
using Responder = std::function<void(const Reply&)>;

}  // namespace dirwatch
