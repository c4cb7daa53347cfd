#pragma once

#include <array>
#include <functional>
#include <optional>
#include <string>
#include <variant>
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

/// Why a request has not been carried out, or health is not confirmed.
enum class Refusal : uint8_t {
  BadRequest,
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

/// What became of a request: what has been done, or why nothing has.
using MessageId = std::variant<Verb, Refusal>;

/// For each Verb, and then for each Refusal. Clients rely on the names, and dirwatch(1) lists them.
constexpr auto kMessageIds = std::to_array<std::string_view>(
    {"stopped",           "resumed",  "started",         "added",     "removed",      "status",
     "checkpointed",      "reset",    "retried",         "forgotten", "healthy",      "metrics",
     "bad_request",       "too_long", "unknown_command", "bad_path",  "unknown_path", "no_state",
     "checkpoint_failed", "halted",   "unhealthy",       "exiting"});

/// The further keys of the reply to `status`.
struct Status {
  using Remarks = std::vector<std::pair<std::string, std::string>>;
  struct Count {
    std::string_view key;
    uint64_t value;
    std::string_view help;
    std::string_view suffix{};  ///< What its name as a metric has after the key.
  };

  std::string_view state;
  Remarks paths{};    ///< Each PATH with its condition.
  Remarks waiting{};  ///< Each file with its reason.
  std::vector<Count> counts{};
  std::optional<WallTime> last_delivered{};
  std::optional<WallTime> oldest_owed{};
};

struct Reply {
  MessageId id;
  std::string message;
  std::optional<Status> status{};

  bool ok() const { return std::holds_alternative<Verb>(id); }
};

/// Takes the one reply to a request.
using Responder = std::function<void(const Reply&)>;

}  // namespace dirwatch
