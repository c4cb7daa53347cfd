#pragma once

#include "sys/clock.h"
#include "sys/text.h"

namespace dirwatch::sys {

/// Writes "<program>: <message>" to stderr as one printable line, from any thread. It does not
/// wait for a reader that has stalled: such lines are kept, up to a limit, for flush_log().
void log_line(std::string_view message);

template <typename... Args>
void log(fmt::format_string<Args...> format, Args&&... args) {
  log_line(vformatted(format, fmt::make_format_args(args...)));
}

/// Turns trace() on. It is set before any thread is started.
inline bool tracing = false;
void trace_line(std::string_view message);

/// A line for -v, with the time: why a file is skipped, held, released, run or moved.
template <typename... Args>
void trace(fmt::format_string<Args...> format, Args&&... args) {
  if (tracing) trace_line(vformatted(format, fmt::make_format_args(args...)));
}

/// Shows a line that the next message overwrites. An empty one just clears it.
void log_progress(const std::string& message);

/// Says whether something that is drawn again and again begins at the terminal's cursor. A message
/// then erases that, and so comes to stand above its next version.
void set_drawing_below(bool is_there);

/// Writes the kept lines for as long as stderr has room, or gets it within `patience`. Returns
/// whether all are out.
bool flush_log(Duration patience = {});

}  // namespace dirwatch::sys
