#include "sys/thread_pool.h"

#include <sys/eventfd.h>

#include <condition_variable>
#include <deque>
#include <mutex>
#include <thread>

#include "sys/clock.h"
#include "sys/error.h"
#include "sys/fd.h"

namespace dirwatch::sys {

struct ThreadPool::Shared {
  Fd wakeup{::eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC)};
  std::mutex mutex;
  std::deque<std::function<void()>> jobs;
  std::condition_variable has_job;
  size_t threads = 0;
  size_t idle = 0;

  /// Starting a thread costs as much as a small job, so each waits a while for another.
  void work(std::unique_lock<std::mutex> lock, Duration patience) {
    for (; await_job(lock, patience); lock.lock()) {
      std::function<void()> job = std::move(jobs.front());
      jobs.pop_front();
      lock.unlock();
      job();
    }
    --threads;
  }

  bool await_job(std::unique_lock<std::mutex>& lock, Duration patience) {
    ++idle;
    has_job.wait_for(lock, patience, [&] { return !jobs.empty(); });
    --idle;
    return !jobs.empty();
  }
};

ThreadPool::ThreadPool() : shared_(std::make_shared<Shared>()) {
  if (!shared_->wakeup) throw_errno("cannot create an eventfd");
}

bool ThreadPool::try_submit(std::function<void()>& job) {
  std::unique_lock lock(shared_->mutex);
  if (shared_->idle <= shared_->jobs.size()) {
    try {
      std::thread([shared = shared_] {
        shared->work(std::unique_lock(shared->mutex), 20ms);
      }).detach();
    } catch (const std::system_error&) {
      return false;
    }
    ++shared_->threads;
  }
  shared_->jobs.push_back(std::move(job));
  lock.unlock();
  shared_->has_job.notify_one();
  return true;
}

void ThreadPool::submit(std::function<void()> job) {
  if (try_submit(job)) return;
  std::unique_lock lock(shared_->mutex);
  shared_->jobs.push_back(std::move(job));
  shared_->has_job.notify_one();
  if (shared_->threads > 0) return;
  ++shared_->threads;
  shared_->work(std::move(lock), 0s);
}

void ThreadPool::wake() {
  ::eventfd_write(fd(), 1);
}

int ThreadPool::fd() const {
  return shared_->wakeup.get();
}

void ThreadPool::clear() const {
  eventfd_t wakes = 0;
  ::eventfd_read(fd(), &wakes);
}

}  // namespace dirwatch::sys
