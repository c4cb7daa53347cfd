#pragma once

#include <condition_variable>
#include <deque>
#include <functional>

#include "sys/clock.h"
#include "sys/fd.h"

namespace dirwatch::sys {

/// Runs what may block away from the event loop. Both calls may come from any thread.
class Executor {
 public:
  virtual ~Executor() = default;

  /// Nobody waits for a job, since it may hang on a dead mount. So it must own all that it uses.
  virtual void submit(std::function<void()> job) = 0;
  /// Ends the event loop's wait.
  virtual void wake() = 0;
};

/// Gives each job a thread at once. If the system refuses one, the job waits for the next of the
/// pool's threads to come free; if the pool has none, the caller runs it. Nobody joins its threads,
/// so it must never be destroyed.
class ThreadPool final : public Executor {
 public:
  ThreadPool();

  void submit(std::function<void()> job) override;
  /// Takes the job only if it can have a thread at once.
  bool try_submit(std::function<void()>& job);
  void wake() override;

  /// Readable after a wake(), until clear().
  int fd() const { return wakeup_.get(); }
  void clear() const;

 private:
  void work(std::unique_lock<std::mutex> lock, Duration patience);

  Fd wakeup_;
  std::mutex mutex_;
  std::deque<std::function<void()>> jobs_;
  std::condition_variable has_job_;
  size_t threads_ = 0;
  size_t idle_ = 0;
};

}  // namespace dirwatch::sys
