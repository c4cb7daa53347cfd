#include "deliver/exec/job.h"

#include <csignal>
#include <thread>
#include <utility>

namespace dirwatch {

std::optional<std::string> Worker::run(const sys::Launch& launch) {
  std::optional<std::string> problem = child_.run(launch);
  // One that is told to end has not done its work, whatever its exit status says.
  if (child_.was_signalled()) return "it timed out";
  return problem;
}

Job::Job(std::function<void(Worker&)> work, std::shared_ptr<sys::Executor> wakeup, Instant deadline)
    : signal_at_(deadline) {
  std::thread([work = std::move(work), worker = worker_, wakeup = std::move(wakeup)] {
    work(*worker);
    worker->done_ = true;
    wakeup->wake();
  }).detach();
}

Job::~Job() {
  worker_->cancelled_ = true;
  worker_->child_.signal(SIGKILL);
}

void Job::step(Instant now) {
  if (now < signal_at_) return;
  worker_->child_.signal(terminated_ ? SIGKILL : SIGTERM);
  signal_at_ = std::exchange(terminated_, true) ? kNever : now + kKillGrace;
}

void Job::cancel(Instant now, Duration grace) {
  worker_->cancelled_ = true;
  if (!std::exchange(terminated_, true)) {
    worker_->child_.signal(SIGTERM);
    signal_at_ = kNever;
  }
  signal_at_ = std::min(signal_at_, now + grace);
}

}  // namespace dirwatch
