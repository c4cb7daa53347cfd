#pragma once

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

}  // namespace dirwatch::sys
