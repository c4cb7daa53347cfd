#include "sys/thread_pool.h"

#include <sys/eventfd.h>

#include <deque>
#include <mutex>
#include <thread>

#include "sys/error.h"
#include "sys/fd.h"

namespace dirwatch::sys {

struct ThreadPool::Shared {
  Fd wakeup{::eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC)};
  std::mutex mutex;
  std::deque<std::function<void()>> jobs;
  size_t threads = 0;

  void work(std::unique_lock<std::mutex> lock) {
    for (; !jobs.empty(); lock.lock()) {
      std::function<void()> job = std::move(jobs.front());
      jobs.pop_front();
      lock.unlock();
      job();
    }
    --threads;
  }
};

ThreadPool::ThreadPool() : shared_(std::make_shared<Shared>()) {
  if (!shared_->wakeup) throw_errno("cannot create an eventfd");
}

void ThreadPool::submit(std::function<void()> job) {
  std::unique_lock lock(shared_->mutex);
  shared_->jobs.push_back(std::move(job));
  ++shared_->threads;
  lock.unlock();
  try {
    std::thread([shared = shared_] { shared->work(std::unique_lock(shared->mutex)); }).detach();
  } catch (const std::system_error&) {
    lock.lock();
    if (shared_->threads > 1) {
      --shared_->threads;
    } else {
      shared_->work(std::move(lock));
    }
  }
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
