#pragma once

#include <optional>
#include <string>

#include "sys/inotify.h"

namespace dirwatch::compat {

/// Turns events into records: the default line, --csv or --format. Names stay exact bytes, and
/// no record is cut short.
struct Layout {
  bool is_csv = false;
  std::optional<std::string> format{};
  std::optional<std::string> time_format{};
  bool no_newline = false;

  /// `watched` is the path that the event's watch had at that moment.
  void append(std::string& text, std::string_view watched, const sys::InotifyEvent& event) const;
};

}  // namespace dirwatch::compat
