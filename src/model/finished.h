#pragma once

#include <string_view>

#include "model/change.h"

namespace dirwatch {

/// The last thing that inotify said of a file.
enum class LastSeen : uint8_t {
  Nothing,  ///< A look found it, or its events were lost.
  Created,  ///< It may be a link, or its creator may have yet to write.
  Written,  ///< A close should follow.
  Closed,   ///< After writing, under this name or the one before.
  Placed,   ///< Renamed into place, or already taken as finished, though no close was seen.
};

/// What is known of a file's writers.
struct Evidence {
  sys::Writer writer = sys::Writer::Unknown;  ///< What a lease says.
  LastSeen last_seen = LastSeen::Nothing;
  bool is_polled = false;
  bool is_blank = false;  ///< Empty and with one name, as a file is while it is being created.
  Duration quiet{};       ///< How long it is known not to have changed.
  Duration age{};         ///< How long ago its ctime is, if that says more than `quiet`.

  static Evidence of(const sys::Probe& probe, LastSeen last_seen, Duration quiet);
  /// For a file that has been reported. `quiet` counts only if it has changed since.
  static Evidence of(const sys::Probe& probe, const Change& reported, Duration quiet);
};

/// How much quiet the user asks for.
struct FinishPolicy {
  Duration settle{};
  Duration poll_interval{};
};

struct Verdict {
  enum class State : uint8_t {
    Finished,
    Soon,  ///< It needs only a moment's quiet, which is worth waiting for before an exit.
    Held,  ///< It needs a close, or a long quiet.
  };

  State state = State::Finished;
  std::string_view reason{};  ///< Follows the path in a sentence: "is still open for writing".
  bool is_guess = false;      ///< It is finished, but neither a close nor a lease proves that.
  Duration wait{};            ///< If it is not finished, when to look again.

  bool finished() const { return state == State::Finished; }
};

/// Most files are closed within this time, so none is looked at sooner or more often.
constexpr Duration kFirstLook = 50ms;

constexpr std::string_view kOpenForWriting = "is still open for writing";
constexpr std::string_view kYoungerThanSettle = "is younger than --settle";

Verdict judge(const Evidence& evidence, const FinishPolicy& policy = {});

}  // namespace dirwatch
