#pragma once

#include <atomic>
#include <csignal>
#include <cstring>
#include <utility>

#include "sys/background.h"
#include "sys/clock.h"
#include "sys/error.h"
#include "sys/log.h"
#include "sys/process.h"

namespace dirwatch::deliver {

/// Between the stop signal and SIGKILL, for a command that is in the way of a reset or the exit.
constexpr Duration kKillGrace = 2s;

/// What a job's work shares with the event loop.
struct Worker {
  /// Runs the job's one command. Its time limit counts from here.
  sys::Exit run(const sys::Launch& launch) {
    sys::ensure(!has_started, "a job runs one command");
    has_started = true;
    if (timer) timer->wake();
    sys::Exit exit = process->run(launch);
    has_exited = true;
    return exit;
  }

  std::unique_ptr<sys::Process> process;
  std::shared_ptr<sys::Executor> timer;  ///< To be woken at the start, if there is a time limit.
  std::atomic<bool> has_started = false;
  std::atomic<bool> has_exited = false;
  std::atomic<bool> is_signalled = false;
  std::atomic<bool> is_cancelled = false;
};

/// Work that blocks, off the event loop: a command, and the copying, syncing and moving around it.
/// That reads from top to bottom, while the event loop keeps the time and sends the signals.
class Job {
 public:
  /// `work` must own all that it uses. Its command is ended after `time_limit`.
  Job(const std::shared_ptr<sys::Executor>& executor, std::unique_ptr<sys::Process> process,
      std::function<void(Worker&)> work, std::optional<Duration> time_limit, sys::StopRule stop)
      : time_limit_(time_limit), stop_(stop) {
    if (time_limit) worker_->timer = executor;
    worker_->process = std::move(process);
    work_.start(executor, [work = std::move(work), worker = worker_] {
      work(*worker);
      return true;
    });
  }

  Job(const Job&) = delete;
  Job& operator=(const Job&) = delete;

  /// Kills a command that still runs.
  ~Job() {
    worker_->is_cancelled = true;
    signal(SIGKILL);
  }

  bool is_done() const { return !work_.running(); }
  bool is_cancelled() const { return worker_->is_cancelled; }

  /// Throws what the work has thrown.
  void step(Instant now) {
    work_.take();
    if (time_limit_ && worker_->has_started) {
      signal_at_ = std::min(signal_at_, now + *std::exchange(time_limit_, std::nullopt));
    }
    if (now < signal_at_) return;
    const bool was_signalled = worker_->is_signalled;
    if (was_signalled && now >= signalled_at_ + stop_.timeout && !worker_->has_exited &&
        !is_done()) {
      sys::log("a command has not ended {:g}s after SIG{}, so it gets SIGKILL{}",
               in_seconds(stop_.timeout), ::sigabbrev_np(stop_.signal),
               is_aborted_ ? "" : " (--stop-timeout gives it longer)");
    }
    signal(was_signalled ? SIGKILL : stop_.signal);
    signalled_at_ = now;
    signal_at_ = was_signalled ? kNever : now + stop_.timeout;
  }

  Instant next_step() const { return signal_at_; }

  /// `grace` replaces the time of the stop rule.
  void cancel(Instant now, std::optional<Duration> grace = {}) {
    const bool was_cancelled = worker_->is_cancelled.exchange(true);
    is_aborted_ = is_aborted_ || grace.has_value();
    if (!worker_->is_signalled) {
      signal(stop_.signal);
      signalled_at_ = now;
      signal_at_ = kNever;
    }
    if (!was_cancelled || signal_at_ != kNever)
      signal_at_ = std::min(signal_at_, now + grace.value_or(stop_.timeout));
  }

 private:
  void signal(int number) {
    worker_->is_signalled = true;
    worker_->process->signal(number);
  }

  std::shared_ptr<Worker> worker_ = std::make_shared<Worker>();
  sys::Background<bool> work_;
  std::optional<Duration> time_limit_;  ///< Until it has become `signal_at_`.
  sys::StopRule stop_;
  bool is_aborted_ = false;  ///< A grace has replaced the time of the stop rule.
  Instant signalled_at_;
  Instant signal_at_ = kNever;
};

}  // namespace dirwatch::deliver
