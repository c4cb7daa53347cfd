#include "run/keeper.h"

#include "sys/error.h"
#include "sys/log.h"

namespace dirwatch {

Failure drain_failure(const Config& config) {
  return {Failure::Kind::Command,
          sys::formatted("commands or output were not done within --drain-timeout ({:g}s)",
                         in_seconds(config.drain_timeout))};
}

void Keeper::checkpoint_if_due(Instant now) {
  if (now >= next_checkpoint()) checkpoint();
}

Instant Keeper::next_checkpoint() const {
  if (pipeline_.is_suspended() || failure()) return kNever;
  if (pipeline_.delivery().awaits_checkpoint()) return {};
  if (pipeline_.state() == nullptr || !pipeline_.state()->changed()) return kNever;
  const bool at_once = config_.checkpoint_trigger == CheckpointTrigger::Delivery &&
                       pipeline_.delivered() > pipeline_.committed();
  return at_once ? Instant{} : period_start_ + config_.checkpoint_period;
}

std::optional<std::string> Keeper::checkpoint() {
  std::optional<std::string> problem;
  try {
    pipeline_.checkpoint();
  } catch (const sys::Error& error) {
    problem = error.what();
    if (!pipeline_.is_suspended()) fail({Failure::Kind::Write, *problem});
  }
  period_start_ = std::chrono::steady_clock::now();
  return problem;
}

void Keeper::fail(Failure failure) {
  if (!failure_) failure_ = std::move(failure);
}

std::optional<Failure> Keeper::failure() const {
  const std::optional<Failure>& in_delivery = pipeline_.delivery().failure();
  return in_delivery && !pipeline_.is_suspended() ? in_delivery : failure_;
}

void Keeper::recover(Instant now) {
  const bool under_way = phase_ == Phase::Waiting || phase_ == Phase::Scanning;
  if (phase_ == Phase::Scanning && pipeline_.is_settled()) {
    phase_ = Phase::Calm;
    period_start_ = now;
  } else if (under_way && now >= due_ + config_.reset_timeout) {
    fail({Failure::Kind::Command,
          sys::formatted("the reset took longer than --reset-timeout ({:g}s)",
                         in_seconds(config_.reset_timeout))});
  } else if (phase_ == Phase::Waiting && now >= due_ && !pipeline_.delivery().running()) {
    rewind();
  }
  const std::optional<Failure> found = failure();
  if (found && found->kind != Failure::Kind::Fatal && pipeline_.state() != nullptr) {
    answer(*found, now);
  }
}

void Keeper::answer(const Failure& failure, Instant now) {
  // What was delivered before the failure should not be delivered again.
  if (!pipeline_.is_suspended()) checkpoint();
  failure_.reset();
  cause_ = failure;
  if (pipeline_.committed() > committed_at_reset_) resets_in_a_row_ = 0;
  if (resets_in_a_row_ == config_.max_resets) {
    sys::log("{}; delivery is halted after {} in a row{}", failure.message,
             sys::counted(resets_in_a_row_, "reset"),
             config_.control_socket.empty() ? "" : ", until the reset command");
    pipeline_.suspend();
    phase_ = Phase::Halted;
    return;
  }
  const Duration delay = doubled(config_.delivery.retry_delay, resets_in_a_row_++);
  sys::log("{}; going back to the last checkpoint in {:g}s (reset {} of {})", failure.message,
           in_seconds(delay), resets_in_a_row_, config_.max_resets);
  begin_reset(now + delay);
}

void Keeper::reset(Instant now) {
  failure_.reset();
  resets_in_a_row_ = 0;
  begin_reset(now);
}

void Keeper::begin_reset(Instant due) {
  pipeline_.suspend();
  phase_ = Phase::Waiting;
  due_ = due;
  committed_at_reset_ = pipeline_.committed();
  ++resets_;
}

void Keeper::rewind() {
  try {
    pipeline_.rewind();
  } catch (const sys::Error& error) {
    fail({Failure::Kind::Write, error.what()});
    return;
  }
  cause_.reset();
  pipeline_.proceed();
  phase_ = Phase::Scanning;
}

Instant Keeper::next_recovery() const {
  if (failure() || (phase_ == Phase::Scanning && pipeline_.is_settled())) return {};
  if (phase_ == Phase::Calm || phase_ == Phase::Halted) return kNever;
  const bool may_begin = phase_ == Phase::Waiting && !pipeline_.delivery().running();
  return may_begin ? due_ : due_ + config_.reset_timeout;
}

}  // namespace dirwatch
