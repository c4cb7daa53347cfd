#pragma once

#include "sys/clock.h"

namespace dirwatch {

/// Waking for each event of a storm costs more than handling it. So while events are dense, the
/// next read waits a moment and takes many at once. Sparse events never wait.
class Pacer {
 public:
  bool pausing() const { return resume_at_ != kNever; }
  Instant resume_at() const { return resume_at_; }

  void on_read(Instant now, size_t events) {
    if (pausing() && now < resume_at_) return;
    if (pausing() || now - window_start_ >= kPause) {
      window_start_ = now;
      events_in_window_ = 0;
    }
    events_in_window_ += events;
    resume_at_ = events_in_window_ >= kDense ? now + kPause : kNever;
  }

 private:
  static constexpr Duration kPause = 2ms;
  static constexpr size_t kDense = 24;  ///< Events within one pause; a file makes about three.

  Instant resume_at_ = kNever;
  Instant window_start_;
  size_t events_in_window_ = 0;
};

}  // namespace dirwatch
