#include "compat/layout.h"

#include "compat/event_names.h"
#include "sys/calendar.h"
#include "sys/text.h"

namespace dirwatch::compat {
namespace {

/// Unlike RFC 4180, inotifywait leaves a carriage return unquoted, and quotes a blank at either
/// end.
void append_csv_field(std::string& text, std::string_view field, char separator) {
  if (field.find_first_of(",\"\n") != std::string::npos || field.starts_with(' ') ||
      field.ends_with(' ')) {
    text += '"' + sys::replaced(field, '"', "\"\"") + '"';
  } else {
    text += field;
  }
  text += separator;
}

}  // namespace

void Layout::append(std::string& text, std::string_view watched,
                    const sys::InotifyEvent& event) const {
  if (is_csv) {
    std::string names;
    append_event_names(names, event.mask, ',');
    // An overflow belongs to no watch, and inotifywait then leaves that column out.
    if (!watched.empty()) append_csv_field(text, watched, ',');
    append_csv_field(text, names, ',');
    return append_csv_field(text, event.name, '\n');
  }
  const std::string_view pattern = format ? std::string_view(*format) : "%w %e %f";
  for (size_t at = 0; at < pattern.size(); ++at) {
    if (pattern[at] != '%' || at + 1 == pattern.size()) {
      text += pattern[at];
      continue;
    }
    switch (const char letter = pattern[++at]) {
      case 'w': text += watched; break;
      case 'f': text += event.name; break;
      case 'e': append_event_names(text, event.mask, ','); break;
      case 'c': text += sys::formatted("{:x}", event.cookie); break;
      case 'T':
        text += sys::format_time(std::chrono::system_clock::now(), time_format.value_or(""));
        break;
      case 'n': text += '\n'; break;
      case '0': text += '\0'; break;
      case '%': text += '%'; break;
      default:
        if (pattern.substr(at + 1).starts_with('e')) {
          append_event_names(text, event.mask, letter);
          ++at;
        } else {
          text += {'%', letter};
        }
    }
  }
  if (!no_newline) text += '\n';
}

}  // namespace dirwatch::compat
