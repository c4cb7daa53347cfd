#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>

namespace dirwatch {

using namespace std::chrono_literals;

using Duration = std::chrono::nanoseconds;

/// A point on the monotonic clock: for deadlines and timers.
using Instant = std::chrono::steady_clock::time_point;
constexpr Instant kNever = Instant::max();

/// A point on the calendar: for mtimes and for what is printed.
using WallTime = std::chrono::sys_time<Duration>;

inline int64_t epoch_seconds(WallTime time) {
  return std::chrono::floor<std::chrono::seconds>(time).time_since_epoch().count();
}

inline int64_t nanosecond_part(WallTime time) {
  constexpr int64_t kBillion = 1'000'000'000;
  return (time.time_since_epoch().count() % kBillion + kBillion) % kBillion;
}

inline double in_seconds(Duration duration) {
  return std::chrono::duration<double>(duration).count();
}

/// `delay` doubled `times` times, but to no more than a year.
inline Duration doubled(Duration delay, uint64_t times) {
  constexpr Duration kYear = std::chrono::years(1);
  for (; times > 0 && delay > 0s && delay < kYear; --times) delay = std::min(2 * delay, kYear);
  return delay;
}

}  // namespace dirwatch
