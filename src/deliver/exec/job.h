#pragma once

#include <atomic>

#include "sys/background.h"
#include "sys/clock.h"
#include "sys/process.h"

namespace dirwatch::deliver {

/// Between the stop signal and SIGKILL, for a command that is in the way of a reset or the exit.
constexpr Duration kKillGrace = 2s;

/// What a job's work shares with the event loop.
struct Worker {
  /// Runs the job's one command. Its time limit counts from here.
  sys::Exit run(const sys::Launch& launch);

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
      std::function<void(Worker&)> work, std::optional<Duration> time_limit, sys::StopRule stop);
  Job(const Job&) = delete;
  Job& operator=(const Job&) = delete;
  /// Kills a command that still runs.
  ~Job();

  bool is_done() const { return !work_.running(); }
  bool is_cancelled() const { return worker_->is_cancelled; }
  /// Throws what the work has thrown.
  void step(Instant now);
  Instant next_step() const { return signal_at_; }
  /// `grace` replaces the time of the stop rule.
  void cancel(Instant now, std::optional<Duration> grace = {});

 private:
  void signal(int number);

  std::shared_ptr<Worker> worker_ = std::make_shared<Worker>();
  sys::Background<bool> work_;
  std::optional<Duration> time_limit_;  ///< Until it has become `signal_at_`.
  sys::StopRule stop_;
  bool is_aborted_ = false;  ///< A grace has replaced the time of the stop rule.
  Instant signalled_at_;
  Instant signal_at_ = kNever;
};

}  // namespace dirwatch::deliver
