#include "run/lifecycle.h"

#include <algorithm>
#include <csignal>

#include "sys/log.h"

namespace dirwatch {
namespace {

/// A file that waits only for a second of quiet gets it. On FAT, that is three.
constexpr Duration kLastLook = 4s;
/// For a killed command to be gone, and before a drain is explained.
constexpr Duration kMoment = 1s;
/// One request to stop often comes twice: timeout(1) signals the process and then its group, and a
/// terminal that closes sends SIGHUP as its shell does.
constexpr Duration kSameSignal = 250ms;
/// For the last checkpoint: after a second signal, and otherwise if --drain-timeout is shorter.
constexpr Duration kHurriedSave = 2s;
constexpr Duration kShortestSave = 60s;

Failure overdue(std::string_view what, Duration limit) {
  return {Failure::Kind::Command, sys::formatted("{} ({:g}s)", what, in_seconds(limit))};
}

ExitStatus status_for(const Failure& failure) {
  return failure.kind == Failure::Kind::Command ? ExitStatus::Undelivered : ExitStatus::Error;
}

}  // namespace

Lifecycle::Lifecycle(const Config& config, Pipeline& pipeline, Announcer& announcer, Instant now)
    : config_(config), pipeline_(pipeline), announcer_(announcer), start_(now) {}

void Lifecycle::enter(Phase phase, Instant deadline) {
  sys::ensure(is(phases_before(phase)), "a run changes its phase only as the table says");
  phase_ = phase;
  deadline_ = deadline;
  has_moved_ = true;
}

void Lifecycle::on_signal(int number, Instant now) {
  now_ = now;
  if (signals_ > 0 && now < first_signal_at_ + kSameSignal) return;
  if (++signals_ == 1) {
    first_signal_at_ = now;
    outcome_.signal = number;
    explain_at_ = now + kMoment;
    if (!is(kExiting)) end(EndReason::Signal);
  } else if (phase_ == Phase::Saving) {
    deadline_ = std::min(deadline_, now + kHurriedSave);
  } else {
    abort({});
  }
}

void Lifecycle::on_interrupt(Instant now) {
  is_interrupted_ = true;
  on_signal(SIGINT, now);
}

void Lifecycle::on_process_end() {
  has_process_ended_ = has_moved_ = true;
  if (phase_ == Phase::Delayed && !path_check_.running()) deadline_ = {};
}

void Lifecycle::on_failure(Failure failure) {
  if (failure.kind == Failure::Kind::ReaderGone) pipeline_.delivery().abort(kKillGrace);
  if (!failure_) failure_ = std::move(failure);
  has_moved_ = true;
}

Failure Lifecycle::drain_failure() const {
  return overdue("commands or output were not done within --drain-timeout", config_.drain_timeout);
}

void Lifecycle::step(Instant now) {
  now_ = now;
  if (std::optional<Failure> failure = pipeline_.take_failure()) on_failure(std::move(*failure));
  has_moved_ = false;
  if (!is_interrupted_ && pipeline_.delivery().interrupted()) on_interrupt(now);
  unless_.step(now, pipeline_.watcher().kernel());
  advance();
  if (failure_ && !is(kExiting)) answer_failure();
  if (!is(kExiting)) consider_ending();
}

/// Does what the phase is there for.
void Lifecycle::advance() {
  const bool is_late = now_ >= deadline_;
  const Delivery& delivery = pipeline_.delivery();
  switch (phase_) {
    case Phase::Delayed: return begin();
    case Phase::BackingOff:
    case Phase::Rewinding:
    case Phase::Rescanning: return advance_reset();
    case Phase::CatchingUp:
      if (is_late || failure_ || (pipeline_.catch_up(false) && !delivery.is_ageing())) {
        enter(Phase::Draining, now_ + config_.drain_timeout);
        explain_at_ = std::max(explain_at_, now_ + kMoment);
      }
      break;
    case Phase::Draining:
    case Phase::Closing: drain(); break;
    case Phase::Aborting:
      if (is_late || !delivery.running()) save();
      break;
    case Phase::Saving:
      if (is_late || (pipeline_.recorder().has_stopped() && !unless_.awaits_last_look())) finish();
      break;
    default: break;
  }
  if (now_ >= explain_at_ && is(phases(Phase::Draining, Phase::Closing, Phase::Saving))) {
    explain_at_ = kNever;
    if (signals_ == 1) {
      say(config_, "Waiting for commands and output; a second signal ends them.");
    }
  }
}

void Lifecycle::begin() {
  if (unless_.awaits_first_look() || !unless_.sign().empty()) return;
  if (now_ >= deadline_ && config_.must_exist && config_.init_delay > 0s) {
    deadline_ = kNever;
    path_check_.start(pipeline_.executor(), [paths = config_.paths] {
      require_paths(paths);
      return true;
    });
  }
  if (failure_ || (now_ < deadline_ && !path_check_.take())) return;
  enter(Phase::Running);
  pipeline_.proceed();
}

void Lifecycle::advance_reset() {
  if (phase_ == Phase::Rescanning && pipeline_.is_settled()) {
    enter(Phase::Running);
  } else if (now_ >= deadline_) {
    on_failure(overdue("the reset took longer than --reset-timeout", config_.reset_timeout));
  } else if (now_ >= rewind_at()) {
    pipeline_.recorder().rewind();
    enter(Phase::Rewinding, deadline_);
  } else if (phase_ == Phase::Rewinding && pipeline_.resume()) {
    cause_.reset();
    enter(Phase::Rescanning, deadline_);
  }
}

Instant Lifecycle::rewind_at() const {
  const bool may_rewind = phase_ == Phase::BackingOff && !pipeline_.delivery().running() &&
                          pipeline_.recorder().has_stopped();
  return may_rewind ? reset_at_ : kNever;
}

Instant Lifecycle::next_step() const {
  if (has_moved_) return {};
  if (is(phases(Phase::CatchingUp, Phase::Aborting))) return deadline_;
  if (is(kExiting)) return std::min(deadline_, explain_at_);
  return std::min({unless_.awaits_first_look() ? kNever : deadline_, rewind_at(),
                   after(config_.duration), after(config_.timeout), idle_at(),
                   unless_.next_step()});
}

Flow Lifecycle::flow() const {
  if (!is(kWorking)) {
    // Close would start a last batch. With --restart there is none, and it ends the command.
    const bool may_close =
        (!is_interrupted_ && reason_ != EndReason::Unless) || config_.delivery.restart;
    return may_close && is(phases(Phase::Draining, Phase::Closing)) ? Flow::Close : Flow::Hold;
  }
  // A file that is saved after the first run has read it must set off a second.
  if (config_.delivery.restart && !pipeline_.is_settled()) return Flow::Hold;
  const bool is_last = config_.watch.scan_only || phase_ == Phase::Flushing;
  return is_last && pipeline_.scan_reported() ? Flow::Flush : Flow::Open;
}

void Lifecycle::answer_failure() {
  const Failure failure = failure_.value();
  const bool is_curable =
      failure.kind == Failure::Kind::Write || failure.kind == Failure::Kind::Command;
  if (!is_curable || pipeline_.state() == nullptr || phase_ == Phase::Delayed) {
    return end(EndReason::Own);
  }
  if (is(kWorking)) {
    pipeline_.suspend();
    pipeline_.recorder().finish();
    return enter(Phase::Salvaging, now_ + std::max(config_.reset_timeout, kShortestSave));
  }
  if (phase_ == Phase::Salvaging && !pipeline_.recorder().has_stopped() && now_ < deadline_) return;
  cause_ = std::exchange(failure_, std::nullopt);
  if (pipeline_.recorder().committed() > committed_at_reset_) resets_in_a_row_ = 0;
  if (resets_in_a_row_ == config_.max_resets) {
    sys::log("{}; delivery is halted after {} in a row{}", failure.message,
             sys::counted(resets_in_a_row_, "reset"),
             config_.control_socket.empty() ? "" : ", until it gets --send reset");
    cause_ = {Failure::Kind::Command, failure.message};  // A halt is status 3, whatever led to it.
    pipeline_.recorder().roll_back();
    announcer_.tell_manager("STATUS=Delivery is halted: " + sys::printable(failure.message));
    enter(Phase::Halted);
    return;
  }
  const Duration delay = doubled(config_.delivery.retry_delay, resets_in_a_row_++);
  sys::log("{}; going back to the last checkpoint in {:g}s (reset {} of {})", failure.message,
           in_seconds(delay), resets_in_a_row_, config_.max_resets);
  begin_reset(now_ + delay);
}

void Lifecycle::reset(Instant now) {
  if (phase_ == Phase::Delayed) return;
  if (phase_ == Phase::Halted) announcer_.tell_manager("STATUS=Running");
  failure_.reset();
  resets_in_a_row_ = 0;
  begin_reset(now);
}

void Lifecycle::begin_reset(Instant due) {
  if (is(kWorking)) pipeline_.suspend();
  pipeline_.recorder().roll_back();
  reset_at_ = due;
  committed_at_reset_ = pipeline_.recorder().committed();
  ++resets_;
  enter(Phase::BackingOff, due + config_.reset_timeout);
}

void Lifecycle::consider_ending() {
  Watcher& watcher = pipeline_.watcher();
  if (config_.idle && is_idle()) {
    if (work_done_ != pipeline_.work_done()) work_done_at_ = now_;
    work_done_ = pipeline_.work_done();
    watcher.await_quiet(work_done_at_, *config_.idle);
  }
  if (!sign_of_failure().empty()) return end(EndReason::Unless);
  if (config_.control_socket.empty()) {
    if (phase_ == Phase::Halted) return end(EndReason::Own);
    if (watcher.has_nothing_left() && !watcher.condition_met()) {
      on_failure({Failure::Kind::Fatal, "no PATH is left to watch"});
      return end(EndReason::Own);
    }
  }
  const Phase before = phase_;
  if (is(phases(Phase::Running, Phase::Flushing))) consider_finishing();
  if (phase_ != before) return;
  if (now_ >= after(config_.duration)) return end(EndReason::Duration);
  if (now_ >= after(config_.timeout)) end(EndReason::Timeout);
}

/// Sees whether the run has got what it was waiting for, or never will. What it has taken in by
/// then is delivered first, in the phase Flushing.
void Lifecycle::consider_finishing() {
  const Watcher& watcher = pipeline_.watcher();
  const bool gives_up = has_process_ended_ && has_looked_finally();
  if (gives_up) pipeline_.refuse_changes();
  if (pipeline_.delivery().count_met()) return end(EndReason::Own);
  const bool is_through = (config_.watch.scan_only || phase_ == Phase::Flushing) && is_idle() &&
                          pipeline_.scan_reported();
  if (is_through && config_.watch.scan_only && !watcher.is_deciding())
    return end(EndReason::ScanOver);
  if (phase_ == Phase::Running) {
    if (watcher.condition_met() && !config_.watch.scan_only && !config_.delivery.sets.enabled()) {
      pipeline_.refuse_changes();
    }
    if (watcher.condition_met() || gives_up || now_ >= idle_at()) enter(Phase::Flushing);
  } else if (is_through && pipeline_.queued() == 0) {
    if (gives_up) return end(EndReason::ProcessEnded);
    // For --until, a file that waits for a companion has yet to get its record.
    const bool lacks = config_.watch.until &&
                       (!watcher.condition_met() || pipeline_.delivery().counts().parked > 0);
    if (!lacks && !watcher.is_looking_finally()) end(EndReason::Own);
  }
}

/// Begins the final look, if that is still to do. Delivery may be what empties a PATH, so for
/// --until empty there is another look once it has done more work.
bool Lifecycle::has_looked_finally() {
  Watcher& watcher = pipeline_.watcher();
  if (watcher.stopped() || (watcher.condition_met() && !config_.delivery.sets.enabled()))
    return true;
  const bool is_outdated = config_.watch.until == Until::Empty && config_.delivery.acts() &&
                           is_idle() && work_before_look_ != pipeline_.work_done();
  if (!watcher.is_looking_finally() && (!watcher.has_looked_finally() || is_outdated)) {
    watcher.begin_final_look();
    work_before_look_ = pipeline_.work_done();
  }
  return watcher.has_looked_finally();
}

/// What has come of all that --unless names. Empty if nothing has.
std::string_view Lifecycle::sign_of_failure() const {
  const std::string_view line = pipeline_.watcher().condition().sign_of_failure();
  return line.empty() ? unless_.sign() : line;
}

bool Lifecycle::is_idle() const {
  return pipeline_.is_idle() && pipeline_.has_run_under(flow());
}

Instant Lifecycle::idle_at() const {
  if (!config_.idle || phase_ != Phase::Running || !is_idle()) return kNever;
  return pipeline_.watcher().quiet_at(work_done_at_, *config_.idle);
}

void Lifecycle::end(EndReason reason) {
  reason_ = reason;
  const bool was_at_work = is(kWorking) && is_cut_off(reason);
  fell_behind_ = was_at_work && !pipeline_.watcher().stopped() && !pipeline_.delivery().has_room();
  if (was_at_work && pipeline_.watcher().established() && !fell_behind_) {
    enter(Phase::CatchingUp, now_ + kLastLook);
  } else {
    enter(Phase::Draining, now_ + config_.drain_timeout);
  }
  pipeline_.watcher().carry_on();
}

void Lifecycle::drain() {
  // Delivery must have had its turn to start a last batch.
  if (pipeline_.is_drained() && pipeline_.has_run_under(flow())) {
    if (phase_ == Phase::Closing) return save();
    pipeline_.close();
    enter(Phase::Closing, std::max(deadline_, now_ + kMoment));
  } else if (signals_ == 0 && pipeline_.output().awaits_reader() &&
             !pipeline_.delivery().running()) {
    // A reader may take its time, as a pager does.
    deadline_ = now_ + config_.drain_timeout;
  } else if (now_ >= deadline_) {
    note(drain_failure());
    abort(kKillGrace);
  }
}

void Lifecycle::save() {
  // A process that has failed may have left the file of --unless, which says more than its end.
  const bool may_pass = signals_ == 0 && !is_unmet(config_, pipeline_, reason_);
  if (may_pass || reason_ == EndReason::ProcessEnded) unless_.look_finally();
  pipeline_.recorder().finish();
  enter(Phase::Saving,
        now_ + (signals_ > 1 ? kHurriedSave : std::max(config_.drain_timeout, kShortestSave)));
}

void Lifecycle::abort(Duration grace) {
  pipeline_.delivery().abort(grace);
  enter(Phase::Aborting, now_ + grace + kMoment);
}

void Lifecycle::note(const Failure& failure) {
  sys::log_line(failure.message);
  outcome_.status = std::max(outcome_.status, status_for(failure));
}

void Lifecycle::finish() {
  enter(Phase::Over);
  const Recorder& recorder = pipeline_.recorder();
  const std::optional<std::string>& problem = recorder.problem();
  if (!recorder.has_stopped()) {
    note({Failure::Kind::Command,
          "gave up waiting for the disk; the last work may not be recorded"});
  }
  if (failure_ && failure_->kind == Failure::Kind::ReaderGone) {
    failure_.reset();
    reason_ = EndReason::ReaderGone;
  }
  if (const std::string_view sign = sign_of_failure(); !sign.empty()) {
    sys::log("giving up: {}", sign);
    reason_ = EndReason::Unless;
  } else if (unless_.awaits_last_look()) {
    note({Failure::Kind::Fatal, "cannot tell whether the file of --unless exists: the disk hangs"});
  }
  if (failure_) note(*failure_);
  if (problem && !failure_ && !cause_) note({Failure::Kind::Write, *problem});
  if (cause_) outcome_.status = std::max(outcome_.status, status_for(*cause_));
  outcome_.status = pass_verdict(config_, pipeline_, reason_, outcome_);
  warn_of_undelivered();
}

void Lifecycle::warn_of_undelivered() const {
  if (reason_ == EndReason::ReaderGone || pipeline_.state() != nullptr) return;
  if (pipeline_.delivery().count_met() || failure_) return;
  // The command of --restart and --dev gets no records, and runs at the next start anyway.
  const DeliveryOptions& options = config_.delivery;
  if (options.restart && !options.prints_records) return;
  const bool may_have_state = !options.restart && config_.watch.until != Until::Line;
  const char* cure = may_have_state ? " (--state keeps them for the next run)" : "";
  if (const uint64_t undelivered = pipeline_.undelivered(); undelivered > 0) {
    sys::log("exiting with {} not delivered{}", sys::counted(undelivered, "event"), cure);
  } else if (fell_behind_) {
    sys::log("exiting before it has caught up, so later events are not delivered{}", cure);
  }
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
