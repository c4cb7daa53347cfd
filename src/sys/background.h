#pragma once

#include <atomic>
#include <exception>
#include <memory>
#include <optional>
#include <utility>

#include "sys/error.h"
#include "sys/thread_pool.h"

namespace dirwatch::sys {

/// One result that is worked out off the event loop. Dropping it abandons the job.
template <typename Result>
class Background {
 public:
  void start(const std::shared_ptr<Executor>& executor, std::function<Result()> job) {
    ensure(!running(), "a job's result is taken before the next job starts");
    auto slot = std::make_shared<Slot>();
    executor->submit([executor, slot, job = std::move(job)]() mutable {
      try {
        slot->result = std::exchange(job, nullptr)();
      } catch (...) {
        slot->error = std::current_exception();
      }
      slot->is_done = true;
      executor->wake();
    });
    slot_ = std::move(slot);
  }

  /// From start() until the result has been taken.
  bool running() const { return slot_ != nullptr; }

  /// The result, once, as soon as there is one. Throws what the job threw.
  std::optional<Result> take() {
    if (!slot_ || !slot_->is_done) return std::nullopt;
    const std::shared_ptr<Slot> slot = std::move(slot_);
    if (slot->error) std::rethrow_exception(std::exchange(slot->error, nullptr));
    return std::exchange(slot->result, std::nullopt);
  }

 private:
  struct Slot {
    std::optional<Result> result;
    std::exception_ptr error;
    std::atomic<bool> is_done = false;
  };

  std::shared_ptr<Slot> slot_;
};

}  // namespace dirwatch::sys
