#pragma once

#include <optional>
#include <string>

#include "sys/clock.h"

namespace dirwatch::sys {

enum class Zone : bool { Local, Utc };

/// strftime(3).
std::string format_time(WallTime time, const std::string& format, Zone zone = Zone::Local);
/// Local time with its offset, in the form that ISO 8601 and RFC 3339 share.
std::string iso_time(WallTime time, bool with_nanoseconds);
/// Seconds since 1970.
std::string epoch_time(WallTime time, bool with_nanoseconds);

/// Writes times in one strftime(3) format or, with none, as iso_time() does. That is slow, and
/// most records have the second of the one before, so it keeps its last text.
class TimeWriter {
 public:
  TimeWriter(std::optional<std::string> format, bool with_nanoseconds)
      : format_(std::move(format)), with_nanoseconds_(with_nanoseconds && !format_) {}

  const std::string& text(WallTime time);

 private:
  const std::optional<std::string> format_;
  const bool with_nanoseconds_;
  std::optional<WallTime> last_;
  std::string text_;
};

}  // namespace dirwatch::sys
