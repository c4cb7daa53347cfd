#include "run/lifecycle.h"

#include <algorithm>

#include "sys/ensure.h"
#include "sys/log.h"

namespace dirwatch {
namespace {

/// For the last look, for a killed command to be gone, and before a drain is explained.
constexpr Duration kMoment = 1s;

Failure overdue(std::string_view what, Duration limit) {
  return {Failure::Kind::Command, sys::formatted("{} ({:g}s)", what, in_seconds(limit))};
}

Failure drain_failure(const Config& config) {
  return overdue("commands or output were not done within --drain-timeout", config.drain_timeout);
}

ExitStatus status_for(const Failure& failure) {
  return failure.kind == Failure::Kind::Command ? ExitStatus::Undelivered : ExitStatus::Error;
}

}  // namespace

Lifecycle::Lifecycle(const Config& config, Pipeline& pipeline, Announcer& announcer, Instant now)
    : config_(config),
      pipeline_(pipeline),
      announcer_(announcer),
      start_(now),
      now_(now),
      deadline_(now + config.init_delay),
      idle_since_(now) {}

void Lifecycle::fire(Trigger trigger, Instant deadline) {
  const std::optional<Phase> next = phase_after(phase_, trigger);
  sys::ensure(next.has_value(), "a run changes its phase only as the table says");
  phase_ = next.value_or(phase_);
  deadline_ = deadline;
  has_moved_ = true;
}

void Lifecycle::on_signal(int number, Instant now) {
  now_ = now;
  if (outcome_.signal != 0) return abort({});
  outcome_.signal = number;
  if (!is(kExiting)) end(Reason::Signal);
}

void Lifecycle::on_failure(Failure failure) {
  if (failure.kind == Failure::Kind::ReaderGone) pipeline_.delivery().abort(kKillGrace);
  if (!failure_) failure_ = std::move(failure);
  has_moved_ = true;
}

void Lifecycle::on_drain_timeout() {
  on_failure(drain_failure(config_));
}

void Lifecycle::step(Instant now) {
  now_ = now;
  if (std::optional<Failure> failure = pipeline_.take_failure()) on_failure(std::move(*failure));
  has_moved_ = false;
  advance();
  if (is(kExiting)) return;
  if (failure_) {
    answer_failure();
  } else if (const std::optional<Reason> reason = reason_to_end()) {
    end(*reason);
  }
}

/// Does what the phase is there for.
void Lifecycle::advance() {
  const bool is_late = now_ >= deadline_;
  const Delivery& delivery = pipeline_.delivery();
  switch (phase_) {
    case Phase::Delayed:
      if (!is_late || failure_) break;
      if (config_.must_exist && config_.init_delay > 0s) require_paths(config_.paths);
      fire(Trigger::Done);
      pipeline_.proceed();
      break;
    case Phase::BackingOff:
    case Phase::Rescanning:
      if (phase_ == Phase::Rescanning && pipeline_.is_settled()) {
        fire(Trigger::Done);
      } else if (is_late) {
        on_failure(overdue("the reset took longer than --reset-timeout", config_.reset_timeout));
      } else if (phase_ == Phase::BackingOff && now_ >= reset_at_ && !delivery.running()) {
        if (std::optional<Failure> failure = pipeline_.rewind()) return on_failure(*failure);
        cause_.reset();
        fire(Trigger::Done, deadline_);
      }
      break;
    case Phase::CatchingUp:
      if (is_late || failure_ || (pipeline_.catch_up(false) && !delivery.is_ageing())) {
        fire(Trigger::End, now_ + config_.drain_timeout);
      }
      break;
    case Phase::Draining: drain(); break;
    case Phase::Aborting:
      if (is_late || !delivery.running()) finish();
      break;
    default: break;
  }
}

Instant Lifecycle::next_step() const {
  if (has_moved_) return {};
  if (is(kExiting)) return std::min(deadline_, phase_ == Phase::Draining ? explain_at_ : kNever);
  const bool may_rewind = phase_ == Phase::BackingOff && !pipeline_.delivery().running();
  return std::min({deadline_, may_rewind ? reset_at_ : kNever, after(config_.duration),
                   after(config_.timeout), idle_at()});
}

Flow Lifecycle::flow() const {
  if (!is(kWorking)) return phase_ == Phase::Draining ? Flow::Close : Flow::Hold;
  const bool is_last = config_.watch.scan_only || phase_ == Phase::Flushing;
  return is_last && pipeline_.watcher().scan_reported() ? Flow::Flush : Flow::Open;
}

void Lifecycle::answer_failure() {
  const Failure failure = failure_.value();
  const bool is_curable =
      failure.kind == Failure::Kind::Write || failure.kind == Failure::Kind::Command;
  if (!is_curable || pipeline_.state() == nullptr || phase_ == Phase::Delayed)
    return end(Reason::Failure);
  // What was delivered before the failure should not be delivered again.
  pipeline_.recorder().checkpoint();
  cause_ = std::exchange(failure_, std::nullopt);
  if (pipeline_.recorder().committed() > committed_at_reset_) resets_in_a_row_ = 0;
  if (resets_in_a_row_ == config_.max_resets) {
    sys::log("{}; delivery is halted after {} in a row{}", failure.message,
             sys::counted(resets_in_a_row_, "reset"),
             config_.control_socket.empty() ? "" : ", until the reset command");
    cause_ = {Failure::Kind::Command, failure.message};  // A halt is status 3, whatever led to it.
    pipeline_.suspend();
    fire(Trigger::GiveUp);
    return;
  }
  const Duration delay = doubled(config_.delivery.retry_delay, resets_in_a_row_++);
  sys::log("{}; going back to the last checkpoint in {:g}s (reset {} of {})", failure.message,
           in_seconds(delay), resets_in_a_row_, config_.max_resets);
  begin_reset(now_ + delay);
}

void Lifecycle::reset(Instant now) {
  if (phase_ == Phase::Delayed) return;
  failure_.reset();
  resets_in_a_row_ = 0;
  begin_reset(now);
}

void Lifecycle::begin_reset(Instant due) {
  pipeline_.suspend();
  reset_at_ = due;
  committed_at_reset_ = pipeline_.recorder().committed();
  ++resets_;
  fire(Trigger::Reset, due + config_.reset_timeout);
}

std::optional<Lifecycle::Reason> Lifecycle::reason_to_end() {
  const Watcher& watcher = pipeline_.watcher();
  const bool is_idle = pipeline_.is_idle() && pipeline_.flow() == flow();
  idle_since_ = is_idle ? std::min(idle_since_, now_) : kNever;
  if (config_.control_socket.empty()) {
    if (watcher.has_nothing_left()) on_failure({Failure::Kind::Fatal, "no PATH is left to watch"});
    if (failure_ || phase_ == Phase::Halted) return Reason::Failure;
  }
  if (is(phases(Phase::Running, Phase::Flushing))) {
    const bool is_through = is_idle && watcher.scan_reported();
    if (pipeline_.delivery().count_met()) return Reason::Count;
    if (config_.watch.scan_only && is_through) return Reason::ScanOver;
    if (phase_ == Phase::Flushing && is_through && pipeline_.queued() == 0) return Reason::Idle;
    if (now_ >= idle_at()) {
      fire(Trigger::Idle);
      return std::nullopt;
    }
  }
  if (now_ >= after(config_.duration)) return Reason::Duration;
  if (now_ >= after(config_.timeout)) return Reason::Timeout;
  return std::nullopt;
}

Instant Lifecycle::idle_at() const {
  if (!config_.idle || idle_since_ == kNever || phase_ != Phase::Running) return kNever;
  return pipeline_.watcher().quiet_at(idle_since_, *config_.idle);
}

void Lifecycle::end(Reason reason) {
  reason_ = reason;
  explain_at_ = outcome_.signal != 0 ? now_ + kMoment : kNever;
  const bool is_cut_off = is(kWorking) && (reason == Reason::Signal || reason == Reason::Duration ||
                                           reason == Reason::Timeout);
  fell_behind_ = is_cut_off && !pipeline_.watcher().stopped() && !pipeline_.delivery().has_room();
  if (is_cut_off && pipeline_.watcher().scan_reported() && !fell_behind_) {
    fire(Trigger::CutOff, now_ + kMoment);
  } else {
    fire(Trigger::End, now_ + config_.drain_timeout);
  }
  pipeline_.carry_on();
}

void Lifecycle::drain() {
  // Delivery must have had its turn to start a last batch.
  if (pipeline_.is_drained() && pipeline_.flow() == flow()) {
    finish();
  } else if (now_ >= deadline_) {
    note(drain_failure(config_));
    abort(kKillGrace);
  } else if (now_ >= explain_at_) {
    explain_at_ = kNever;
    announcer_.say("Waiting for commands and output; a second signal ends them.");
  }
}

void Lifecycle::abort(Duration grace) {
  pipeline_.delivery().abort(grace);
  fire(Trigger::Abort, now_ + grace + kMoment);
}

void Lifecycle::note(const Failure& failure) {
  sys::log_line(failure.message);
  outcome_.status = std::max(outcome_.status, status_for(failure));
}

void Lifecycle::finish() {
  fire(Trigger::Done);
  const size_t undelivered = pipeline_.queued();
  const std::optional<std::string> problem = pipeline_.close();
  const bool has_state = pipeline_.state() != nullptr;
  const bool has_reader = !failure_ || failure_->kind != Failure::Kind::ReaderGone;
  if (failure_ && has_reader) note(*failure_);
  if (problem && !(failure_ && has_reader) && !cause_) note({Failure::Kind::Write, *problem});
  if (cause_) outcome_.status = std::max(outcome_.status, status_for(*cause_));
  if (!has_reader) {
    if (has_state)
      sys::log("the reader of stdout has gone; records that it had not read count as delivered");
    return;
  }
  if (!has_state && !pipeline_.delivery().count_met() && !failure_) {
    if (undelivered > 0) {
      sys::log("exiting with {} not delivered (--state keeps them for the next run)",
               sys::counted(undelivered, "event"));
    } else if (fell_behind_) {
      sys::log(
          "exiting while behind; later events are not delivered (--state keeps them for the next "
          "run)");
    }
  }
  if (pipeline_.failed() > 0) outcome_.status = ExitStatus::Undelivered;
  if (outcome_.status != ExitStatus::Done) return;
  if (config_.watch.scan_only && pipeline_.watcher().sees_trouble()) {
    outcome_.status = ExitStatus::Error;
  } else if (is_unmet()) {
    outcome_.status = ExitStatus::Timeout;
  }
}

bool Lifecycle::is_unmet() const {
  const bool has_count = config_.delivery.count.has_value();
  if (pipeline_.delivery().count_met()) return false;
  if (reason_ != Reason::Timeout) return reason_ == Reason::ScanOver && has_count;
  return has_count || config_.idle || config_.watch.scan_only ||
         pipeline_.recorder().delivered() == 0;
}

void require_paths(const std::vector<std::string>& paths) {
  for (const std::string& path : paths) {
    const bool is_directory = sys::stat_path(path, sys::Follow::Yes).type == FileType::Directory;
    if (::eaccess(path.c_str(), is_directory ? R_OK | X_OK : F_OK) != 0) {
      sys::throw_errno("cannot watch {}", path);
    }
  }
}

}  // namespace dirwatch
