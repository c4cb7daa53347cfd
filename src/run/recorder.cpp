#include "run/recorder.h"

#include "sys/log.h"

namespace dirwatch {
namespace {

/// Between tries: after a shortage, and to copy back a state that a reader holds.
constexpr Duration kRetryPause = 250ms;
/// Between looks at a pipe that has unread records. The longer its reader rests, the fewer.
constexpr Duration kShortestLook = 100us;
constexpr Duration kLongestLook = 100ms;

}  // namespace

/// The work of one job, which has it to itself.
struct Recorder::Checkpoint {
  Mode mode;  ///< Recording too while a recorder that is finishing has records to write.
  std::shared_ptr<Store> store;
  std::shared_ptr<Sink> sink;  ///< Null if it is not a file.
  decltype(Environment::open_sink) open_sink{};
  Commit commit{};
  DeliveryMark saved_mark{};
  DeliveryMark mark{};
  uint64_t delivered = 0;
  bool is_diverted = false;

  bool is_written = false;
  std::shared_ptr<Sink> new_sink{};
  Ledger ledger{};
  std::optional<std::string> problem{};
  bool is_shortage = false;

  bool has_deliveries() const { return mode == Mode::Recording || mode == Mode::Finishing; }

  void perform() {
    try {
      save();
    } catch (const sys::Error& error) {
      problem = error.what();
      is_shortage = dynamic_cast<const sys::Shortage*>(&error) != nullptr;
    } catch (const std::bad_alloc&) {
      problem = "cannot take a checkpoint: out of memory";
      is_shortage = true;
    }
    if (sink && mode == Mode::Finishing && !is_shortage) sink->close();
  }

  /// Records are durable before the state vouches for them, and published only after it has.
  void save() {
    if (has_deliveries()) {
      if (sink && mode == Mode::Finishing) sink->finish();
      if (sink) mark.segments = sink->sync();
      if (mark != saved_mark) commit.mark = std::move(mark);
    } else if (sink) {
      sink->close();
    }
    is_diverted = store && store->write(commit);
    is_written = true;
    if (sink && has_deliveries()) sink->publish();
    if (mode != Mode::Rewinding) return;
    ledger = store->ledger();
    new_sink = open_sink(saved_mark.segments);
  }
};

Recorder::Recorder(const Config& config, const Environment& environment, const PathCounts& counts,
                   Instant now)
    : config_(config), environment_(environment), counts_(counts), now_(now) {
  state_.claim(config.shows_top);
  is_diverted_ = store_ && store_->write({});
  std::shared_ptr<Sink> sink = environment.open_sink(state_.mark().segments);
  begin_output(std::move(sink), store_ ? store_->ledger() : Ledger());
}

void Recorder::begin_output(std::shared_ptr<Sink> sink, Ledger ledger) {
  ledger.last_batch = std::max(ledger.last_batch, sink->highest_batch());
  ledger_ = std::move(ledger);
  output_ = std::make_unique<Output>(
      config_.delivery, counts_, std::move(sink), environment_.executor,
      store_ ? std::bind_front(&State::acknowledge, &state_) : Output::Acknowledge());
  earlier_delivered_ = committed_;
  period_start_ = now_;
  mode_ = Mode::Recording;
}

void Recorder::take(Receipt&& receipt) {
  if (receipt.outcome == Receipt::Outcome::Skipped && receipt.plan.empty()) return;
  if (receipt.outcome == Receipt::Outcome::Done)
    last_delivered_ = std::max(receipt.time, receipt.change.time);
  if (receipt.outcome == Receipt::Outcome::Failed) ++failed_;
  if (store_) state_.note_outcome(receipt);
  output_->take(std::move(receipt));
}

void Recorder::note_failure(const std::string& place, const std::optional<Receipt>& failure) {
  if (store_) state_.note_failure(place, failure);
  if (failure && saves_each_delivery()) request_checkpoint();
}

void Recorder::step(Instant now, uint64_t last_batch) {
  now_ = now;
  const bool was_saving = job_.running();
  const uint64_t before = output_->delivered();
  collect();
  if (!output_->awaits_reader() || output_->delivered() > before) reader_seen_at_ = now;
  if (is_busy() || now < paused_until_) return;
  // Checkpoints may be due without a break, so records have their turn after each.
  if (was_saving) output_->start();
  if (!is_busy() && now >= checkpoint_at()) begin_checkpoint(last_batch);
  if (!job_.running()) output_->start();
}

void Recorder::collect() {
  if (const std::optional<std::shared_ptr<Checkpoint>> checkpoint = job_.take()) {
    end_checkpoint(**checkpoint);
  }
  try {
    output_->collect();
  } catch (const ReaderGone& error) {
    failure_ = {Failure::Kind::ReaderGone, error.what()};
  } catch (const sys::Shortage& shortage) {
    wait_out(shortage.what());
  } catch (const sys::Error& error) {
    const bool is_stdout = config_.delivery.output_file.empty();
    failure_ = {is_stdout ? Failure::Kind::Fatal : Failure::Kind::Write, error.what()};
  }
}

void Recorder::wait_out(std::string_view shortage) {
  constexpr Duration kBetweenWarnings = 60s;
  if (paused_until_ == Instant{} || now_ > paused_until_ + kBetweenWarnings) {
    sys::log("{}; trying again", shortage);
  }
  paused_until_ = now_ + kRetryPause;
}

Instant Recorder::next_step() const {
  const Instant look_at =
      output_->awaits_reader()
          ? now_ + std::clamp<Duration>(now_ - reader_seen_at_, kShortestLook, kLongestLook)
          : kNever;
  if (is_busy()) return look_at;
  return std::min(look_at,
                  std::max(paused_until_, output_->has_work() ? Instant{} : checkpoint_at()));
}

Instant Recorder::checkpoint_at() const {
  if (wanted_ > begun_ || mode_ == Mode::Rewinding) return {};
  if (mode_ == Mode::Stopped) return kNever;
  if (output_->awaits_checkpoint() || (saves_each_delivery() && delivered() > committed_)) {
    return {};
  }
  if (mode_ == Mode::Finishing) return output_->is_writing() ? kNever : Instant{};
  // The changes that a single scan has summed up for --top are not delivered until its table is.
  if (config_.shows_top && config_.watch.scan_only && environment_.tally->size() > 0) return kNever;
  if (store_ && state_.changed()) return period_start_ + config_.checkpoint_period;
  return is_diverted_ ? period_start_ + kRetryPause : kNever;
}

bool Recorder::saves_each_delivery() const {
  return store_ && config_.delivery.stores_each;
}

bool Recorder::holds_commands() const {
  return saves_each_delivery() && !output_->is_abandoned() &&
         (output_->unacknowledged() > 0 || delivered() > committed_ || !is_over(wanted_));
}

void Recorder::begin_checkpoint(uint64_t last_batch) {
  const std::shared_ptr<Sink>& sink = output_->sink();
  auto checkpoint = std::make_shared<Checkpoint>(Checkpoint{
      .mode = mode_ == Mode::Finishing && output_->is_writing() ? Mode::Recording : mode_,
      .store = store_,
      // Without a state, nothing is promised of an appended file that would be worth a sync.
      .sink = sink->may_block() && (store_ || config_.delivery.rolls_output()) ? sink : nullptr,
      .open_sink = mode_ == Mode::Rewinding ? environment_.open_sink : nullptr,
      .saved_mark = state_.mark(),
      .mark = {last_batch,
               {},
               delivered() > committed_ ? last_delivered_ : state_.mark().last_delivered},
      .delivered = delivered(),
      .is_diverted = is_diverted_});
  if (checkpoint->mode == Mode::Finishing) output_->abandon();
  if (!checkpoint->has_deliveries()) state_.roll_back();
  if (store_) checkpoint->commit = state_.begin_commit();
  ++begun_;
  if (!checkpoint->store && !checkpoint->sink) return end_checkpoint(*checkpoint);
  job_.start(environment_.executor, [checkpoint] {
    checkpoint->perform();
    return checkpoint;
  });
}

void Recorder::end_checkpoint(Checkpoint& checkpoint) {
  period_start_ = now_;
  state_.end_commit(checkpoint.commit, checkpoint.is_written);
  is_diverted_ = checkpoint.is_diverted;
  if (checkpoint.is_written && checkpoint.has_deliveries()) committed_ = checkpoint.delivered;
  if (checkpoint.is_shortage) {
    wait_out(checkpoint.problem.value_or(""));
    request_checkpoint();
    return;
  }
  ended_ = begun_;
  problem_ = checkpoint.problem;
  output_->on_published();
  if (problem_ && mode_ != Mode::Stopped) {
    if (mode_ != Mode::Finishing) failure_ = {Failure::Kind::Write, *problem_};
    roll_back();
  } else if (checkpoint.mode == mode_ && mode_ == Mode::Finishing) {
    roll_back();
  } else if (checkpoint.mode == mode_ && mode_ == Mode::Rewinding) {
    begin_output(std::move(checkpoint.new_sink), std::move(checkpoint.ledger));
  }
}

void Recorder::finish() {
  if (mode_ == Mode::Recording || mode_ == Mode::Finishing) {
    mode_ = Mode::Finishing;
  } else {
    roll_back();
    request_checkpoint();
  }
}

void Recorder::roll_back() {
  mode_ = Mode::Stopped;
  output_->abandon();
  ledger_.reset();
}

void Recorder::rewind() {
  sys::ensure(store_ && has_stopped(), "a reset begins with a state, and no job on it");
  mode_ = Mode::Rewinding;
}

}  // namespace dirwatch
