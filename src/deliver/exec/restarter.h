#pragma once

#include "deliver/exec/job.h"

namespace dirwatch::deliver {

/// Keeps the command of --restart running, and starts it afresh for each batch.
class Restarter {
 public:
  using NewProcess = std::function<std::unique_ptr<sys::Process>()>;

  Restarter(sys::Launch launch, NewProcess new_process, std::shared_ptr<sys::Executor> executor)
      : launch_(std::move(launch)),
        new_process_(std::move(new_process)),
        executor_(std::move(executor)) {}

  /// Ends the command, and starts it again once all of it is gone.
  void restart(Instant now, std::string label);
  /// Ends it for good.
  void end(Instant now, Duration grace);
  void step(Instant now);
  Instant next_step() const;

  bool is_ending() const { return job_ && job_->is_cancelled(); }
  bool is_restarting() const { return wanted_.has_value(); }
  bool interrupted() const { return *interrupted_; }

 private:
  sys::Launch launch_;
  NewProcess new_process_;
  std::shared_ptr<sys::Executor> executor_;
  std::unique_ptr<Job> job_;
  std::optional<std::string> wanted_ = "";  ///< The label of the batch that the next start is for.
  std::shared_ptr<std::atomic<bool>> interrupted_ = std::make_shared<std::atomic<bool>>();
};

}  // namespace dirwatch::deliver
