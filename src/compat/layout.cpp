#include "compat/layout.h"

#include "compat/event_names.h"
#include "sys/calendar.h"
#include "sys/error.h"

namespace dirwatch::compat {
namespace {

/// Unlike RFC 4180, inotifywait leaves a carriage return unquoted, and quotes a blank at either
/// end.
std::string csv_field(const std::string& text) {
  if (text.find_first_of(",\"\n") == std::string::npos && !text.starts_with(' ') &&
      !text.ends_with(' '))
    return text;
  return '"' + sys::replaced(text, '"', "\"\"") + '"';
}

}  // namespace

Layout::Layout(const Options& options)
    : is_csv_(options.csv),
      format_(options.format.value_or("%w %e %f") + (options.no_newline ? "" : "\n")),
      time_format_(options.timefmt.value_or("")) {
  // Bare names, with nothing to part one record from the next.
  if (record({.watched = "", .name = "", .mask = ~0U}).empty()) {
    throw sys::Error("Something is wrong with your format string.");
  }
}

std::string Layout::record(const Event& event) const {
  if (is_csv_) {
    // An overflow belongs to no watch, and inotifywait then leaves that column out.
    return sys::formatted("{}{},{}\n", event.watched.empty() ? "" : csv_field(event.watched) + ',',
                          csv_field(event_names(event.mask, ",")), csv_field(event.name));
  }
  std::string text;
  for (size_t at = 0; at < format_.size();) {
    const char next = format_[at++];
    if (next == '%' && at < format_.size()) {
      at += convert(std::string_view(format_).substr(at), event, text);
    } else {
      text += next;
    }
  }
  return text;
}

size_t Layout::convert(std::string_view rest, const Event& event, std::string& record) const {
  switch (rest[0]) {
    case 'w': record += event.watched; break;
    case 'f': record += event.name; break;
    case 'e': record += event_names(event.mask, ","); break;
    case 'c': record += sys::formatted("{:x}", event.cookie); break;
    case 'T': record += sys::format_time(std::chrono::system_clock::now(), time_format_); break;
    case 'n': record += '\n'; break;
    case '0': record += '\0'; break;
    case '%': record += '%'; break;
    default:
      if (rest.substr(1).starts_with('e')) {
        record += event_names(event.mask, rest.substr(0, 1));
        return 2;
      }
      record += {'%', rest[0]};
  }
  return 1;
}

}  // namespace dirwatch::compat
