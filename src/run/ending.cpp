#include "run/ending.h"

#include "sys/log.h"

namespace dirwatch {
namespace {

/// For the last look, for a killed command to be gone, and before a drain is explained.
constexpr Duration kMoment = 1s;

ExitStatus status_for(const Failure& failure) {
  return failure.kind == Failure::Kind::Command ? ExitStatus::Undelivered : ExitStatus::Error;
}

}  // namespace

void Ending::on_signal(int number, Instant now) {
  if (outcome_.signal != 0) {
    abort({}, now);
    return;
  }
  outcome_.signal = number;
  if (!has_begun()) begin(Reason::Signal, now);
}

void Ending::on_error(const std::string& message, Instant now) {
  keeper_.fail({Failure::Kind::Fatal, message});
  if (wants_events()) begin(Reason::Failure, now);
}

std::optional<Outcome> Ending::step(Instant now) {
  const Delivery& delivery = pipeline_.delivery();
  if (phase_ == Phase::Running) {
    if (const std::optional<Reason> reason = find_reason(now)) begin(*reason, now);
  } else if (phase_ == Phase::Closing) {
    phase_ = Phase::Draining;  // Delivery has had its turn to start a last batch.
  }
  if (phase_ == Phase::CatchingUp &&
      (now >= phase_deadline_ || (pipeline_.catch_up(false) && !delivery.is_ageing()))) {
    phase_ = Phase::Closing;
    phase_deadline_ = now + config_.drain_timeout;
  }
  if (phase_ == Phase::Draining) {
    if (delivery.is_drained()) return finish();
    drain(now);
  }
  if (phase_ == Phase::Aborting && (!delivery.running() || now >= phase_deadline_)) return finish();
  return std::nullopt;
}

std::optional<Ending::Reason> Ending::find_reason(Instant now) {
  const Delivery& delivery = pipeline_.delivery();
  const Watcher& watcher = pipeline_.watcher();
  const bool is_attended = !config_.control_socket.empty();
  if (std::exchange(was_busy_, !delivery.is_idle()) || was_busy_) busy_at_ = now;
  if (!is_attended && watcher.has_nothing_left()) {
    keeper_.fail({Failure::Kind::Fatal, "no PATH is left to watch"});
  }
  if (delivery.reader_gone()) return Reason::NoReader;
  if (keeper_.failure() || (keeper_.is_halted() && !is_attended)) return Reason::Failure;
  if (keeper_.is_calm()) {
    if (delivery.count_met()) return Reason::Count;
    if (config_.watch.scan_only && watcher.scan_reported() && !was_busy_) return Reason::ScanOver;
    went_idle_ = went_idle_ || now >= idle_at();
    if (went_idle_ && watcher.scan_reported() && !was_busy_ && delivery.queued() == 0) {
      return Reason::Idle;
    }
  }
  if (now >= deadline(config_.duration)) return Reason::Duration;
  if (now >= deadline(config_.timeout)) return Reason::Timeout;
  return std::nullopt;
}

Instant Ending::deadline(const std::optional<Duration>& limit) const {
  return limit ? start_ + *limit : kNever;
}

Instant Ending::idle_at() const {
  if (!config_.idle || was_busy_ || !keeper_.is_calm()) return kNever;
  return pipeline_.watcher().quiet_at(busy_at_, *config_.idle);
}

void Ending::begin(Reason reason, Instant now) {
  reason_ = reason;
  explain_at_ = outcome_.signal != 0 ? now + kMoment : kNever;
  // A file that was closed before the signal or the deadline belongs to this run.
  const bool is_cut_off = reason <= Reason::Timeout;
  fell_behind_ = is_cut_off && !pipeline_.watcher().stopped() && !pipeline_.delivery().has_room();
  const bool looks_again = is_cut_off && pipeline_.watcher().scan_reported() && !fell_behind_;
  phase_ = looks_again ? Phase::CatchingUp : Phase::Closing;
  phase_deadline_ = now + (looks_again ? kMoment : config_.drain_timeout);
  pipeline_.carry_on();
}

void Ending::drain(Instant now) {
  if (now >= phase_deadline_) {
    note(drain_failure(config_));
    abort(Job::kGrace, now);
  } else if (now >= explain_at_) {
    explain_at_ = kNever;
    announcer_.say("Waiting for commands and output; a second signal ends them.");
  }
}

void Ending::abort(Duration grace, Instant now) {
  pipeline_.delivery().abort(grace);
  phase_ = Phase::Aborting;
  phase_deadline_ = now + grace + kMoment;
}

Flow Ending::flow() const {
  switch (phase_) {
    case Phase::Running:
      return (config_.watch.scan_only || went_idle_) && pipeline_.watcher().scan_reported()
                 ? Flow::Flush
                 : Flow::Open;
    case Phase::CatchingUp:
    case Phase::Aborting: return Flow::Hold;
    default: return Flow::Close;
  }
}

Instant Ending::next_step() const {
  switch (phase_) {
    case Phase::Running:
      return std::min({deadline(config_.duration), deadline(config_.timeout), idle_at()});
    case Phase::Closing: return {};
    case Phase::Draining: return std::min(phase_deadline_, explain_at_);
    default: return phase_deadline_;
  }
}

void Ending::note(const Failure& failure) {
  sys::log_line(failure.message);
  outcome_.status = std::max(outcome_.status, status_for(failure));
}

Outcome Ending::finish() {
  Delivery& delivery = pipeline_.delivery();
  const size_t undelivered = delivery.queued();
  const std::optional<Failure> failure = keeper_.failure();
  if (failure) note(*failure);
  if (const std::optional<Failure>& cause = keeper_.cause()) {
    outcome_.status = std::max(outcome_.status,
                               keeper_.is_halted() ? ExitStatus::Undelivered : status_for(*cause));
  }
  if (!delivery.running()) delivery.close();
  const std::optional<std::string> problem = keeper_.checkpoint();
  if (problem && !failure && !keeper_.cause()) note({Failure::Kind::Write, *problem});

  if (delivery.reader_gone()) {
    if (pipeline_.state() != nullptr) {
      sys::log("the reader of stdout has gone; records that it had not read count as delivered");
    }
    return outcome_;
  }
  if (pipeline_.state() == nullptr && !delivery.count_met() && !failure) {
    if (undelivered > 0) {
      sys::log("exiting with {} not delivered (--state keeps them for the next run)",
               sys::counted(undelivered, "event"));
    } else if (fell_behind_) {
      sys::log(
          "exiting while behind; later events are not delivered (--state keeps them for the next "
          "run)");
    }
  }
  if (delivery.failed() > 0) outcome_.status = ExitStatus::Undelivered;
  if (outcome_.status != ExitStatus::Done) return outcome_;
  if (config_.watch.scan_only && pipeline_.watcher().sees_trouble()) {
    outcome_.status = ExitStatus::Error;
  } else if (is_unmet()) {
    outcome_.status = ExitStatus::Timeout;
  }
  return outcome_;
}

bool Ending::is_unmet() const {
  const bool has_count = config_.delivery.count.has_value();
  if (pipeline_.delivery().count_met()) return false;
  if (reason_ != Reason::Timeout) return reason_ == Reason::ScanOver && has_count;
  return has_count || config_.idle || config_.watch.scan_only || pipeline_.delivered() == 0;
}

}  // namespace dirwatch
