#include "sys/calendar.h"

#include <ctime>

#include "sys/text.h"

namespace dirwatch::sys {

std::string format_time(WallTime time, const std::string& format, Zone zone) {
  const auto seconds = static_cast<time_t>(epoch_seconds(time));
  tm fields{};
  (zone == Zone::Utc ? ::gmtime_r : ::localtime_r)(&seconds, &fields);
  // No conversion grows by more than this, unless it is given an absurd width.
  constexpr size_t kGrowth = 32;
  std::string text(kGrowth * (format.size() + 4), '\0');
  text.resize(std::strftime(text.data(), text.size(), format.c_str(), &fields));
  return text;
}

std::string iso_time(WallTime time, bool with_nanoseconds) {
  const std::string fraction = with_nanoseconds ? formatted(".{:09}", nanosecond_part(time)) : "";
  std::string text = format_time(time, "%FT%T" + fraction + "%z");
  return text.insert(text.size() - 2, ":");  // strftime(3) has none in its offset.
}

std::string epoch_time(WallTime time, bool with_nanoseconds) {
  if (!with_nanoseconds) return std::to_string(epoch_seconds(time));
  const Duration since = time.time_since_epoch();
  const WallTime distance(std::chrono::abs(since));
  return formatted("{}{}.{:09}", since < 0s ? "-" : "", epoch_seconds(distance),
                   nanosecond_part(distance));
}

const std::string& TimeWriter::text(WallTime time) {
  if (last_ &&
      (with_nanoseconds_ ? *last_ == time : epoch_seconds(*last_) == epoch_seconds(time))) {
    return text_;
  }
  last_ = time;
  return text_ = format_ ? format_time(time, *format_) : iso_time(time, with_nanoseconds_);
}

}  // namespace dirwatch::sys
