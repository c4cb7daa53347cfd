#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace dirwatch::compat {

/// The inotify bits for an argument of -e: comma-separated names, in any case. Throws if a name is
/// unknown. As in inotifywait, an empty name makes the whole list stand for no bits.
uint32_t parse_event_names(std::string_view list);

/// Appends the names of a kernel event, such as "CLOSE_NOWRITE,CLOSE,ISDIR".
void append_event_names(std::string& text, uint32_t mask, char separator);

}  // namespace dirwatch::compat
