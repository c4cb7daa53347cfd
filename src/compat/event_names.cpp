#include "compat/event_names.h"

#include <sys/inotify.h>

#include <algorithm>
#include <array>

#include "sys/error.h"

namespace dirwatch::compat {
namespace {

struct Name {
  std::string_view text;
  uint32_t bits;
  bool is_printed = true;
};

/// In the order in which they are printed.
constexpr auto kNames = std::to_array<Name>({
    {"ACCESS", IN_ACCESS},
    {"MODIFY", IN_MODIFY},
    {"ATTRIB", IN_ATTRIB},
    {"CLOSE_WRITE", IN_CLOSE_WRITE},
    {"CLOSE_NOWRITE", IN_CLOSE_NOWRITE},
    {"CLOSE", IN_CLOSE},
    {"OPEN", IN_OPEN},
    {"MOVED_FROM", IN_MOVED_FROM},
    {"MOVED_TO", IN_MOVED_TO},
    {"MOVE", IN_MOVE, false},
    {"MOVE_SELF", IN_MOVE_SELF},
    {"CREATE", IN_CREATE},
    {"DELETE", IN_DELETE},
    {"DELETE_SELF", IN_DELETE_SELF},
    {"UNMOUNT", IN_UNMOUNT},
    {"Q_OVERFLOW", IN_Q_OVERFLOW},
    {"IGNORED", IN_IGNORED},
    {"ISDIR", IN_ISDIR},
    {"ONESHOT", IN_ONESHOT, false},
    {"ALL_EVENTS", IN_ALL_EVENTS, false},
});

}  // namespace

uint32_t parse_event_names(std::string_view list) {
  uint32_t mask = 0;
  for (const std::string_view typed : sys::split(list, ',')) {
    if (typed.empty()) return 0;
    const auto* name = std::ranges::find(kNames, sys::lower_case(typed), [](const Name& known) {
      return sys::lower_case(known.text);
    });
    if (name == kNames.end()) {
      throw sys::Error(
          "'{}' is not a valid event!  Run with the '--help' option to see a list of events.",
          sys::printable(list));
    }
    mask |= name->bits;
  }
  return mask;
}

void append_event_names(std::string& text, uint32_t mask, char separator) {
  const size_t start = text.size();
  for (const Name& name : kNames) {
    if (!name.is_printed || (mask & name.bits) == 0) continue;
    if (text.size() > start) text += separator;
    text += name.text;
  }
}

}  // namespace dirwatch::compat
