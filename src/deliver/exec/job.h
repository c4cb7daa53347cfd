#pragma once

#include <atomic>
#include <functional>
#include <memory>

#include "sys/clock.h"
#include "sys/process.h"
#include "sys/thread_pool.h"

namespace dirwatch {

/// Between SIGTERM and SIGKILL.
constexpr Duration kKillGrace = 2s;

/// What the work of a job may ask of it.
class Worker {
 public:
  /// Runs the job's one command. Returns what went wrong, if anything did.
  std::optional<std::string> run(const sys::Launch& launch);
  bool cancelled() const { return cancelled_; }

 private:
  friend class Job;

  sys::Child child_;
  std::atomic<bool> cancelled_ = false;
  std::atomic<bool> done_ = false;
};

/// Work that blocks, on a thread of its own: a command, and the copying, syncing and moving around
/// it. That reads from top to bottom, while the event loop keeps the time and sends the signals.
class Job {
 public:
  /// Nobody waits for the thread, since it may hang on a dead mount: `work` must own all that it
  /// uses. Its command is ended at `deadline`.
  Job(std::function<void(Worker&)> work, std::shared_ptr<sys::Executor> wakeup, Instant deadline);
  Job(const Job&) = delete;
  Job& operator=(const Job&) = delete;
  /// Kills a command that still runs.
  ~Job();

  bool done() const { return worker_->done_; }
  bool cancelled() const { return worker_->cancelled_; }
  void step(Instant now);
  Instant next_step() const { return signal_at_; }
  void cancel(Instant now, Duration grace);

 private:
  std::shared_ptr<Worker> worker_ = std::make_shared<Worker>();
  Instant signal_at_;
  bool terminated_ = false;
};

}  // namespace dirwatch
