#pragma once

#include <algorithm>

#include "sys/clock.h"

namespace dirwatch::sys {

/// Says when a reader of inotify events should sleep through the next ones.
///
/// Waking up costs more than handling an event, and the kernel merges the writes to one file for as
/// long as nobody reads them. So during a storm, or while a file is being written, the reader
/// pauses after each read. Sparse events never wait, and no pause is longer than the time for which
/// the streak has lasted.
class Pacer {
 public:
  /// Tells of a read that has brought so many events, and whether the last was a write.
  void note(Instant now, size_t events, bool ends_in_write) {
    const Duration gap = now - last_read_;
    const auto count = static_cast<int64_t>(events);
    last_read_ = now;
    if (events == 0 || gap > std::max(count * kDenseGap, ends_in_write ? 2 * kLongestPause : 0s)) {
      streak_start_ = now;
      streak_ = 0;
    }
    streak_ += events;
    resume_at_ = kNever;
    if (streak_ < kShortestStreak) return;
    // The first gap is as long as the machine has been up, which would overflow.
    const Duration until_full = std::min<Duration>(gap, 1s) * kMostQueued / count;
    resume_at_ = now + std::min({kLongestPause, now - streak_start_, until_full});
  }

  /// When the pause ends; never, if there is none.
  Instant resume_at() const { return resume_at_; }
  bool is_pausing(Instant now) const { return now < resume_at_ && resume_at_ != kNever; }

 private:
  static constexpr Duration kLongestPause = 15ms;  ///< A close may be reported so much later.
  /// Events make a storm if they are on average no further apart than this.
  static constexpr Duration kDenseGap = 250us;
  /// A small file makes three events, and should not have to wait.
  static constexpr size_t kShortestStreak = 24;
  /// The writes to several files do not merge. So a pause ends when, at the last rate, an eighth of
  /// the kernel's usual queue is full.
  static constexpr int64_t kMostQueued = 2048;

  Instant last_read_{};
  Instant streak_start_{};
  size_t streak_ = 0;
  Instant resume_at_ = kNever;
};

}  // namespace dirwatch::sys
