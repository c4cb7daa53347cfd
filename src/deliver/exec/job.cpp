#include "deliver/exec/job.h"

#include <csignal>
#include <cstring>
#include <utility>

#include "sys/error.h"
#include "sys/log.h"

namespace dirwatch::deliver {

sys::Exit Worker::run(const sys::Launch& launch) {
  sys::ensure(!has_started, "a job runs one command");
  has_started = true;
  if (timer) timer->wake();
  sys::Exit exit = process->run(launch);
  has_exited = true;
  return exit;
}

Job::Job(const std::shared_ptr<sys::Executor>& executor, std::unique_ptr<sys::Process> process,
         std::function<void(Worker&)> work, std::optional<Duration> time_limit, sys::StopRule stop)
    : time_limit_(time_limit), stop_(stop) {
  if (time_limit) worker_->timer = executor;
  worker_->process = std::move(process);
  work_.start(executor, [work = std::move(work), worker = worker_] {
    work(*worker);
    return true;
  });
}

Job::~Job() {
  worker_->is_cancelled = true;
  signal(SIGKILL);
}

void Job::step(Instant now) {
  work_.take();
  if (time_limit_ && worker_->has_started) {
    signal_at_ = std::min(signal_at_, now + *std::exchange(time_limit_, std::nullopt));
  }
  if (now < signal_at_) return;
  const bool was_signalled = worker_->is_signalled;
  if (was_signalled && now >= signalled_at_ + stop_.timeout && !worker_->has_exited && !is_done()) {
    sys::log("a command has not ended {:g}s after SIG{}, so it gets SIGKILL{}",
             in_seconds(stop_.timeout), ::sigabbrev_np(stop_.signal),
             is_aborted_ ? "" : " (--stop-timeout gives it longer)");
  }
  signal(was_signalled ? SIGKILL : stop_.signal);
  signalled_at_ = now;
  signal_at_ = was_signalled ? kNever : now + stop_.timeout;
}

void Job::cancel(Instant now, std::optional<Duration> grace) {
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

void Job::signal(int number) {
  worker_->is_signalled = true;
  worker_->process->signal(number);
}

}  // namespace dirwatch::deliver
