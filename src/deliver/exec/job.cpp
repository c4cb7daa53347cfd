#include "deliver/exec/job.h"

#include <csignal>
#include <utility>

namespace dirwatch::deliver {

sys::Exit Worker::run(const sys::Launch& launch) {
  has_started = true;
  if (timer) timer->wake();
  return process->run(launch);
}

Job::Job(const std::shared_ptr<sys::Executor>& executor, std::unique_ptr<sys::Process> process,
         std::function<void(Worker&)> work, std::optional<Duration> time_limit)
    : time_limit_(time_limit) {
  if (time_limit) worker_->timer = executor;
  worker_->process = std::move(process);
  executor->submit([work = std::move(work), worker = worker_, executor] {
    work(*worker);
    worker->is_done = true;
    executor->wake();
  });
}

Job::~Job() {
  worker_->is_cancelled = true;
  signal(SIGKILL);
}

void Job::step(Instant now) {
  if (time_limit_ && worker_->has_started) {
    signal_at_ = std::min(signal_at_, now + *std::exchange(time_limit_, std::nullopt));
  }
  if (now < signal_at_) return;
  const bool was_signalled = worker_->is_signalled;
  signal(was_signalled ? SIGKILL : SIGTERM);
  signal_at_ = was_signalled ? kNever : now + kKillGrace;
}

void Job::cancel(Instant now, Duration grace) {
  const bool was_cancelled = worker_->is_cancelled.exchange(true);
  if (!worker_->is_signalled) {
    signal(SIGTERM);
    signal_at_ = kNever;
  }
  if (!was_cancelled || signal_at_ != kNever) signal_at_ = std::min(signal_at_, now + grace);
}

void Job::signal(int number) {
  worker_->is_signalled = true;
  worker_->process->signal(number);
}

}  // namespace dirwatch::deliver
