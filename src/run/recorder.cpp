#include "run/recorder.h"

namespace dirwatch {

Recorder::Recorder(const Config& config, const PathCounts& counts, State* state,
                   SinkOpener open_sink, Instant now)
    : config_(config), counts_(counts), state_(state), open_sink_(std::move(open_sink)), now_(now) {
  rewind();
}

void Recorder::step(Instant now, uint64_t last_batch) {
  now_ = now;
  last_batch_ = last_batch;
  try {
    output_->flush();
  } catch (const ReaderGone& error) {
    failure_ = {Failure::Kind::ReaderGone, error.what()};
  } catch (const sys::Error& error) {
    const bool is_stdout = config_.delivery.output_file.empty();
    failure_ = {is_stdout ? Failure::Kind::Fatal : Failure::Kind::Write, error.what()};
  }
  if (!failure_ && now >= next_step()) checkpoint();
}

Instant Recorder::next_step() const {
  if (is_rolled_back_) return kNever;
  if (output_->awaits_checkpoint() || (!output_->is_flushed() && output_->blocked_fd() < 0))
    return {};
  if (state_ == nullptr || !state_->changed()) return kNever;
  const bool at_once =
      config_.checkpoint_trigger == CheckpointTrigger::Delivery && delivered_ > committed_;
  return at_once ? Instant{} : period_start_ + config_.checkpoint_period;
}

std::optional<std::string> Recorder::checkpoint() {
  period_start_ = now_;
  try {
    if (is_rolled_back_) {
      // Delivery is in no condition to vouch for anything, but the list of PATHs may have changed.
      if (state_ != nullptr) state_->roll_back();
      if (state_ != nullptr) state_->commit(state_->mark());
    } else if (state_ != nullptr || config_.delivery.rolls_output()) {
      const DeliveryMark mark{last_batch_, output_->sink()->sync()};
      if (state_ != nullptr) state_->commit(mark);
      committed_ = delivered_;
      output_->sink()->publish();
      output_->on_published();
    }
    return std::nullopt;
  } catch (const sys::Error& error) {
    if (!is_rolled_back_) failure_ = {Failure::Kind::Write, error.what()};
    roll_back();
    return error.what();
  }
}

void Recorder::roll_back() {
  is_rolled_back_ = true;
  output_->abandon();
}

void Recorder::rewind() {
  if (output_) output_->sink().reset();  // Its successor has to find its files unlocked.
  DeliveryMark mark;
  if (state_ != nullptr) {
    state_->roll_back();
    mark = state_->mark();
  }
  const auto acknowledge = [this](const Receipt& receipt) {
    if (receipt.outcome == Receipt::Outcome::Done) ++delivered_;
    if (state_ != nullptr) state_->record(receipt);
  };
  output_ =
      std::make_unique<Output>(config_.delivery, counts_, open_sink_(mark.segments), acknowledge);
  last_batch_ = std::max(mark.last_batch, output_->sink()->highest_batch());
  delivered_ = committed_;
  period_start_ = now_;
  is_rolled_back_ = false;
}

}  // namespace dirwatch
