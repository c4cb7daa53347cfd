#pragma once

#include <atomic>
#include <optional>

#include "watch/kernel.h"

namespace dirwatch {

/// One result that is worked out off the event loop. Dropping it abandons the job.
template <typename Result>
class Background {
 public:
  void start(const std::shared_ptr<Kernel>& kernel, std::function<Result(Kernel&)> job) {
    slot_ = std::make_shared<Slot>();
    kernel->submit([kernel, slot = slot_, job = std::move(job)] {
      slot->result = job(*kernel);
      slot->done = true;
      kernel->wake();
    });
  }

  bool running() const { return slot_ != nullptr; }
  void abandon() { slot_.reset(); }

  /// The result, once, as soon as there is one.
  std::optional<Result> take() {
    if (!slot_ || !slot_->done) return std::nullopt;
    return std::move(std::exchange(slot_, nullptr)->result);
  }

 private:
  struct Slot {
    Result result;
    std::atomic<bool> done = false;
  };

  std::shared_ptr<Slot> slot_;
};

}  // namespace dirwatch
