#pragma once

#include "control/server.h"
#include "run/announcer.h"
#include "run/keeper.h"

namespace dirwatch {

/// Carries out commands from the socket and from signals, one at a time, and answers each when it
/// has taken effect. The start of the run is the first of them.
class Controller {
 public:
  /// `server` may be null.
  Controller(const Config& config, Pipeline& pipeline, Keeper& keeper, Announcer& announcer,
             ControlServer* server, Instant now);

  void take(const ControlServer::Call& call, Instant now);
  void take_signal(Verb verb);
  /// Throws if a PATH that must exist does not.
  void step(Instant now);
  Instant next_step() const;
  /// Refuses what is waiting, and from now on all but `status`.
  void close();

  /// No command starts once a checkpoint has its turn.
  Flow flow() const {
    return !orders_.empty() && orders_.front().request.verb == Verb::Checkpoint ? Flow::Hold
                                                                                : Flow::Open;
  }

 private:
  struct Order {
    Request request;
    std::optional<ControlServer::Client> client{};
    bool announces = true;
    bool begun = false;
  };
  using Result = std::optional<Reply>;  ///< Empty until the order has taken effect.

  void note_establishment();
  Result carry_out(Order& order, Instant now);
  Result start(Order& order, Pipeline::Cue cue);
  Result stop(Order& order);
  Result add(Order& order);
  Result remove(const Order& order);
  Result checkpoint(Instant now);
  Reply saved(Reply success);
  bool is_reset_over() const { return keeper_.is_calm() || keeper_.is_halted(); }
  void answer_resets();
  Reply status();
  void answer(const Order& order, const Reply& reply);

  const Config& config_;
  Pipeline& pipeline_;
  Keeper& keeper_;
  Announcer& announcer_;
  ControlServer* server_;

  std::deque<Order> orders_;
  std::vector<ControlServer::Client> awaiting_reset_;
  Instant begin_at_;
  Instant drain_deadline_ = kNever;
  std::optional<Pipeline::Cue> to_announce_;
  bool was_established_ = false;
  bool closed_ = false;
};

/// Throws if one of the PATHs is missing or cannot be read.
void require_paths(const std::vector<std::string>& paths);

}  // namespace dirwatch
