#pragma once

#include <malloc.h>

#include "sys/clock.h"

namespace dirwatch::sys {

/// Gives freed memory back to the kernel after a burst of work. malloc would keep it for good.
class HeapTrimmer {
 public:
  /// A fixed threshold: left alone, it rises until large tables are carved from the heap, where
  /// each one that grows leaves a hole.
  HeapTrimmer() { ::mallopt(M_MMAP_THRESHOLD, kLargeBlock); }

  /// `work` is a count of things done that never falls. Returns when the next step is due.
  Instant step(Instant now, uint64_t work) {
    if (work != last_work_ && work - trimmed_at_ >= kBurst) due_ = now + kLull;
    last_work_ = work;
    if (now < due_) return due_;
    ::malloc_trim(0);
    trimmed_at_ = work;
    return due_ = kNever;
  }

 private:
  static constexpr int kLargeBlock = 128 * 1024;
  static constexpr uint64_t kBurst = 10'000;
  static constexpr Duration kLull = 500ms;

  uint64_t last_work_ = 0;
  uint64_t trimmed_at_ = 0;
  Instant due_ = kNever;
};

}  // namespace dirwatch::sys
