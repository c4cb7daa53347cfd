#pragma once

#include "deliver/queue/handler.h"

namespace dirwatch {

/// Takes events, does with them what the options ask, and tells its listener of each one that has
/// been handled for good. Nothing here waits: a step does what can be done at once.
class Delivery {
 public:
  /// `mark` is from the last checkpoint. Throws if a command or a destination is unusable.
  Delivery(const DeliveryOptions& options, DeliveryListener& listener, const DeliveryMark& mark);

  /// Throws if the destinations do not go with these PATHs.
  void set_inputs(const std::vector<std::string>& paths) { actions_->set_inputs(paths); }

  bool has_room() const;
  void accept(Event&& event, Instant now);

  // One step. A checkpoint between the two comes before any further command.
  void collect(Instant now, const sys::Poller& poller);
  void start();
  void prepare(sys::Poller& poller) const;

  void set_flow(Flow flow) { shift_->flow = flow; }
  /// Ends the running commands and writes no more. What is not delivered stays owed.
  void abort(Duration grace);
  /// Drops all that it has, and goes on from a checkpoint at which `delivered` events were done.
  void restart(const DeliveryMark& mark, uint64_t delivered);
  void reopen_output();
  /// Completes the last batch.
  void close();

  // A checkpoint is sync(), the state's commit, and then publish(). Both throw on failure.
  bool awaits_checkpoint() const { return shift_->output.sink().awaits_checkpoint(); }
  DeliveryMark sync();
  void publish() { shift_->output.sink().publish(); }

  /// Whether events are only waiting for their stamps to age.
  bool is_ageing() const { return !intake_.empty() && handler_->has_room(); }
  bool running() const { return handler_->running(); }
  /// Whether no command runs and no output is unwritten, or about to be made.
  bool is_drained() const { return !running() && shift_->output.is_flushed() && !is_ageing(); }
  /// Whether nothing more will happen without a new event, but for the end of a batch.
  bool is_idle() const { return is_drained() && intake_.empty() && !handler_->busy(); }
  bool count_met() const { return shift_->remaining == 0; }
  bool reader_gone() const { return reader_gone_; }
  const std::optional<Failure>& failure() const { return shift_->failure; }
  size_t queued() const;
  uint64_t failed() const { return shift_->failed; }

 private:
  struct Arrival {
    Event event;
    Instant due;
  };

  void begin_shift(const DeliveryMark& mark, uint64_t delivered);
  void admit();
  void attempt_output(const std::function<void()>& action);

  const DeliveryOptions& options_;
  DeliveryListener& listener_;
  std::shared_ptr<Actions> actions_;
  std::shared_ptr<sys::Wakeup> wakeup_ = std::make_shared<sys::Wakeup>();
  bool watches_reader_;
  bool reader_gone_ = false;
  bool aborted_ = false;

  std::unique_ptr<Shift> shift_;
  std::unique_ptr<Handler> handler_;
  std::deque<Arrival> intake_;
};

}  // namespace dirwatch
