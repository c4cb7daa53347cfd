#pragma once

#include "deliver/exec/job.h"
#include "deliver/exec/loop_guard.h"

namespace dirwatch::deliver {

/// The command of --restart and --dev: starts it once, and afresh for each batch.
class Restarter {
 public:
  using NewProcess = std::function<std::unique_ptr<sys::Process>()>;
  /// The batch that a start is for, if there is one.
  struct Request {
    std::string label;
    std::string cause;  ///< One of its files.
  };

  Restarter(const DeliveryOptions& options, NewProcess new_process,
            std::shared_ptr<sys::Executor> executor, LoopGuard& loop_guard)
      : options_(options),
        new_process_(std::move(new_process)),
        executor_(std::move(executor)),
        loop_guard_(loop_guard) {}

  /// Starts the command, unless it has been started before.
  void begin(Instant now);
  /// Ends the command or lets it finish, and starts it again once all of it is gone.
  void restart(Instant now, Request request);
  /// Ends it for good. `grace` replaces --stop-timeout.
  void end(Instant now, std::optional<Duration> grace = {});
  void step(Instant now);
  Instant next_step() const;

  bool is_ending() const { return job_ && job_->is_cancelled(); }
  /// Whether a start is due, or a command that is to finish has not.
  bool is_restarting() const;
  bool interrupted() const { return is_interrupted_; }

 private:
  struct Turn;

  void start();
  void cancel(Instant now, std::optional<Duration> grace);

  const DeliveryOptions& options_;
  NewProcess new_process_;
  std::shared_ptr<sys::Executor> executor_;
  LoopGuard& loop_guard_;
  std::optional<Job> job_;
  std::shared_ptr<Turn> turn_;  ///< That of `job_`, or of the last one.
  std::optional<Request> wanted_;
  bool is_interrupted_ = false;
};

}  // namespace dirwatch::deliver
