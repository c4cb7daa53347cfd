#pragma once

#include <algorithm>
#include <cstdint>

#include "sys/clock.h"

namespace dirwatch::deliver {

/// How many jobs may run at once. When the system is short of processes, memory or descriptors,
/// that falls to the number that do run. It then rises by one a second, up to --jobs.
class JobLimit {
 public:
  explicit JobLimit(uint64_t most) : most_(most), limit_(most) {}

  uint64_t value() const { return limit_; }
  /// No job starts before this.
  Instant paused_until() const { return paused_until_; }
  /// Whether not even one job could start, for about five seconds in a row.
  bool is_exhausted() const { return pauses_ >= kMostPauses; }

  void note_success(Instant now) {
    pauses_ = 0;
    if (limit_ == most_ || now < paused_until_ + 1s) return;
    ++limit_;
    paused_until_ = now;
  }

  /// `others` jobs are running. With none, there is no end of a job to wait for, so it pauses.
  void note_shortage(uint64_t others, Instant now) {
    if (others == 0 && now >= paused_until_) ++pauses_;
    limit_ = std::clamp<uint64_t>(others, 1, limit_);
    paused_until_ = others == 0 ? now + kPause : now;
  }

 private:
  static constexpr Duration kPause = 100ms;
  static constexpr uint64_t kMostPauses = 50;

  const uint64_t most_;
  uint64_t limit_;
  Instant paused_until_{};
  uint64_t pauses_ = 0;  ///< In a row.
};

}  // namespace dirwatch::deliver
