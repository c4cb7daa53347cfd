#include "sys/thread_pool.h"

#include <sys/eventfd.h>

#include <thread>

#include "sys/error.h"

namespace dirwatch::sys {

ThreadPool::ThreadPool() : wakeup_(::eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC)) {
  if (!wakeup_) throw_errno("cannot create an eventfd");
}

/// Starting a thread costs as much as a small job, so each waits a while for another.
void ThreadPool::work(std::unique_lock<std::mutex> lock, Duration patience) {
  for (;; lock.lock()) {
    ++idle_;
    has_job_.wait_for(lock, patience, [&] { return !jobs_.empty(); });
    --idle_;
    if (jobs_.empty()) break;
    const std::function<void()> job = std::move(jobs_.front());
    jobs_.pop_front();
    lock.unlock();
    job();
  }
  --threads_;
}

bool ThreadPool::try_submit(std::function<void()>& job) {
  std::unique_lock lock(mutex_);
  if (idle_ <= jobs_.size()) {
    try {
      std::thread([this] { work(std::unique_lock(mutex_), 20ms); }).detach();
    } catch (const std::system_error&) {
      return false;
    }
    ++threads_;
  }
  jobs_.push_back(std::move(job));
  lock.unlock();
  has_job_.notify_one();
  return true;
}

void ThreadPool::submit(std::function<void()> job) {
  if (try_submit(job)) return;
  std::unique_lock lock(mutex_);
  jobs_.push_back(std::move(job));
  has_job_.notify_one();
  if (threads_ > 0) return;
  ++threads_;
  work(std::move(lock), 0s);
}

void ThreadPool::wake() {
  ::eventfd_write(fd(), 1);
}

void ThreadPool::clear() const {
  eventfd_t wakes = 0;
  ::eventfd_read(fd(), &wakes);
}

}  // namespace dirwatch::sys
