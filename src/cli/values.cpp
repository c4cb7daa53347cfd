#include "cli/values.h"

#include <algorithm>
#include <charconv>
#include <cmath>

#include "sys/error.h"

namespace dirwatch {
namespace {

/// A deadline that far off still fits the clock.
constexpr std::chrono::days kLongestDuration{36500};

constexpr std::array<std::pair<std::string_view, Duration>, 6> kUnits{
    {{"", 1s}, {"ms", 1ms}, {"s", 1s}, {"m", 1min}, {"h", 1h}, {"d", 24h}}};

constexpr auto kEventNames =
    std::to_array<std::string_view>({"added", "removed", "both", "close_write", "moved_to",
                                     "existing", "delete", "moved_from", "deleted"});

constexpr auto kKernelOnlyNames = std::to_array<std::string_view>(
    {"access", "attrib", "close", "close_nowrite", "create", "delete_self", "modify", "move",
     "move_self", "open", "unmount"});

EventSet events_named(std::string_view text) {
  using enum EventKind;
  const std::string name = sys::replaced(sys::lower_case(text), '-', "_");
  if (std::ranges::count(kKernelOnlyNames, name) > 0) {
    throw sys::Error("'{0}' is a raw kernel event; for that, run {1} --inotifywait -m -e {0} PATH",
                     name, PROGRAM_NAME);
  }
  // What a gap hides from one event, a scan finds as another.
  const std::array<EventSet, kEventNames.size()> sets{
      {kAdded,
       kRemoved,
       {CloseWrite, MovedTo, Existing, Delete, MovedFrom, Deleted},
       {CloseWrite, Existing},
       {MovedTo, Existing},
       {Existing},
       {Delete, Deleted},
       {MovedFrom, Deleted},
       {Deleted}}};
  return sets[parse_keyword(name, kEventNames)];
}

}  // namespace

Duration parse_duration(std::string_view text) {
  const std::string word = sys::lower_case(sys::trimmed(text));
  const size_t unit_at = std::min(word.find_first_not_of("0123456789."), word.size());
  const auto* const unit = std::ranges::find(kUnits, sys::trimmed(word.substr(unit_at)),
                                             &decltype(kUnits)::value_type::first);
  double number = 0;
  const auto [end, error] = std::from_chars(word.data(), word.data() + unit_at, number);
  if (word.starts_with('-')) throw sys::Error("'{}' is negative", text);
  if (error == std::errc::result_out_of_range) number = HUGE_VAL;
  if (error == std::errc::invalid_argument || end != word.data() + unit_at ||
      unit == kUnits.end()) {
    throw sys::Error("'{}' is not a duration, such as 2, 0.5, 500ms, 30s, 5m, 1h or 1d", text);
  }
  const auto exact = number * unit->second;
  if (exact > kLongestDuration) {
    throw sys::Error("'{}' is longer than the limit of {}d", text, kLongestDuration.count());
  }
  return std::max(std::chrono::round<Duration>(exact), Duration(number > 0 ? 1 : 0));
}

Duration parse_positive_duration(std::string_view text) {
  const Duration duration = parse_duration(text);
  if (duration == 0s) throw sys::Error("it must be more than zero");
  return duration;
}

uint64_t parse_number(std::string_view text, uint64_t least, uint64_t most) {
  const std::string_view word = sys::trimmed(text);
  uint64_t number = 0;
  const auto [end, error] = std::from_chars(word.data(), word.data() + word.size(), number);
  if (error == std::errc::result_out_of_range || number > most) {
    throw sys::Error("'{}' is more than the limit of {}", text, most);
  }
  if (error != std::errc() || end != word.data() + word.size() || number < least) {
    throw sys::Error("'{}' is not a whole number of at least {}", text, least);
  }
  return number;
}

size_t parse_keyword(std::string_view text, std::span<const std::string_view> keywords) {
  const auto found = std::ranges::find(keywords, sys::lower_case(sys::trimmed(text)));
  if (found == keywords.end()) throw sys::Error("'{}' is not {}", text, sys::one_of(keywords));
  return static_cast<size_t>(found - keywords.begin());
}

EventSet parse_events(std::string_view text) {
  EventSet events;
  for (const std::string_view name : sys::split(text, ',')) {
    if (!sys::trimmed(name).empty()) events.add(events_named(sys::trimmed(name)));
  }
  if (events.empty()) throw sys::Error("name at least one of {}", sys::one_of(kEventNames));
  return events;
}

}  // namespace dirwatch
