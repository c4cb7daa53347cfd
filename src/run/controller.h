#pragma once

#include <deque>

#include "control/messages.h"
#include "run/lifecycle.h"

namespace dirwatch {

/// Carries out commands from the socket and from signals, one at a time, and answers each when it
/// has taken effect. The start of the run is the first of them.
class Controller {
 public:
  Controller(const Config& config, Pipeline& pipeline, Lifecycle& lifecycle, Announcer& announcer);

  /// `respond` is called once. It is empty for a signal.
  void take(const Request& request, Responder respond, Instant now);
  void step(Instant now);
  Instant next_step() const { return drain_deadline_; }

  /// No command starts once a checkpoint has its turn.
  bool holds_commands() const {
    return !orders_.empty() && orders_.front().request.verb == Verb::Checkpoint;
  }

 private:
  /// How far an order has come. Each skips what it has no need of.
  enum class Stage : uint8_t { Waiting, Resolved, Applied, Saving };
  /// What it takes before anyone is told that the watches are established. They may count on the
  /// records of the existing files being out, and on the baseline being saved.
  enum class Establishment : uint8_t { Scanning, Writing, Saving, Complete };

  struct Order {
    Request request;
    Responder respond{};
    bool announces = true;
    Stage stage = Stage::Waiting;
    Recorder::Ticket ticket = 0;
    deliver::Target target{};  ///< The path of the request, once it is resolved.
    size_t count = 0;          ///< Of the files that are retried or forgotten.

    void answer(const Reply& reply) const {
      if (respond) respond(reply);
    }
  };
  using Result = std::optional<Reply>;  ///< Empty until the order has taken effect.

  void begin_stopped();
  void note_establishment();
  Result carry_out(Order& order, Instant now);
  Result start(Order& order, Pipeline::StartKind start_kind);
  Result stop(Order& order);
  Result follow_path(Order& order, Instant now);
  Result change_paths(Order& order);
  Result retry_or_forget(Order& order, Instant now);
  Result checkpoint(Order& order, Instant now);
  Result once_saved(Order& order, Reply success);
  bool is_settled() const;

  const Config& config_;
  Pipeline& pipeline_;
  Lifecycle& lifecycle_;
  Announcer& announcer_;

  std::deque<Order> orders_;
  std::deque<Order> awaiting_reset_;
  Instant drain_deadline_ = kNever;
  std::optional<Pipeline::StartKind> to_announce_;
  Establishment establishment_ = Establishment::Scanning;
  uint64_t scan_records_ = 0;  ///< In bytes.
  Recorder::Ticket baseline_ticket_ = 0;
  sys::Background<deliver::Target> resolution_;
  bool has_begun_ = false;
};

}  // namespace dirwatch
