#include "compat/layout.h"

#include "compat/event_names.h"
#include "sys/calendar.h"
#include "sys/error.h"

namespace dirwatch::compat {
namespace {

/// Ends the field that begins at `start`. Unlike RFC 4180, inotifywait leaves a carriage return
/// unquoted, and quotes a blank at either end.
void end_csv_field(std::string& record, size_t start, char separator) {
  const std::string_view text = std::string_view(record).substr(start);
  if (text.find_first_of(",\"\n") != std::string::npos || text.starts_with(' ') ||
      text.ends_with(' ')) {
    record.replace(start, text.size(), '"' + sys::replaced(text, '"', "\"\"") + '"');
  }
  record += separator;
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

std::string_view Layout::record(const Event& event) {
  record_.clear();
  if (is_csv_) {
    // An overflow belongs to no watch, and inotifywait then leaves that column out.
    if (!event.watched.empty()) end_csv_field(record_ += event.watched, 0, ',');
    const size_t names_at = record_.size();
    append_event_names(record_, event.mask, ",");
    end_csv_field(record_, names_at, ',');
    const size_t name_at = record_.size();
    end_csv_field(record_ += event.name, name_at, '\n');
    return record_;
  }
  for (size_t at = 0; at < format_.size();) {
    const char next = format_[at++];
    if (next == '%' && at < format_.size()) {
      at += convert(std::string_view(format_).substr(at), event);
    } else {
      record_ += next;
    }
  }
  return record_;
}

size_t Layout::convert(std::string_view rest, const Event& event) {
  switch (rest[0]) {
    case 'w': record_ += event.watched; break;
    case 'f': record_ += event.name; break;
    case 'e': append_event_names(record_, event.mask, ","); break;
    case 'c': record_ += sys::formatted("{:x}", event.cookie); break;
    case 'T': record_ += sys::format_time(std::chrono::system_clock::now(), time_format_); break;
    case 'n': record_ += '\n'; break;
    case '0': record_ += '\0'; break;
    case '%': record_ += '%'; break;
    default:
      if (rest.substr(1).starts_with('e')) {
        append_event_names(record_, event.mask, rest.substr(0, 1));
        return 2;
      }
      record_ += {'%', rest[0]};
  }
  return 1;
}

}  // namespace dirwatch::compat
