#include "cli/values.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <csignal>
#include <cstring>

#include "sys/error.h"
#include "sys/path.h"

namespace dirwatch {
namespace {

/// A deadline that far off still fits the clock.
constexpr std::chrono::days kLongestDuration{36500};

struct Unit {
  std::string_view names;  ///< In lower case, between commas.
  double factor;
};

constexpr auto kNanosecondsIn = std::to_array<Unit>({{"ms,msec,millisecond,milliseconds", 1e6},
                                                     {",s,sec,secs,second,seconds", 1e9},
                                                     {"m,min,mins,minute,minutes", 60e9},
                                                     {"h,hr,hrs,hour,hours", 3600e9},
                                                     {"d,day,days", 86400e9},
                                                     {"w,week,weeks", 604800e9}});

constexpr auto kBytesIn = std::to_array<Unit>({{",b", 1},
                                               {"k,kb,ki,kib", 0x1p10},
                                               {"m,mb,mi,mib", 0x1p20},
                                               {"g,gb,gi,gib", 0x1p30},
                                               {"t,tb,ti,tib", 0x1p40}});

constexpr std::string_view kInNumber = "0123456789.";

constexpr std::string_view kEventNames =
    "added,removed,both,all,new,changed,renamed,attrib,modify,close_write,moved_to,existing,delete,"
    "moved_from,deleted";

constexpr auto kKernelOnlyNames =
    std::to_array<std::string_view>({"access", "close", "close_nowrite", "create", "delete_self",
                                     "move", "move_self", "open", "unmount"});

/// A decimal number times its unit's factor. Throws `refusal` for anything else.
double parse_quantity(std::string_view text, std::span<const Unit> units,
                      const sys::Error& refusal) {
  const std::string word = sys::lower_case(sys::trimmed(text));
  const size_t unit_at = std::min(word.find_first_not_of(kInNumber), word.size());
  const auto unit = std::ranges::find_if(units, [&](const Unit& it) {
    return std::ranges::count(sys::split(it.names, ','), sys::trimmed(word.substr(unit_at))) > 0;
  });
  double number = 0;
  const auto [end, error] = std::from_chars(word.data(), word.data() + unit_at, number);
  if (word.starts_with('-')) throw sys::Error("'{}' is negative", text);
  if (error == std::errc::invalid_argument || end != word.data() + unit_at || unit == units.end()) {
    throw sys::Error(refusal);
  }
  return error == std::errc::result_out_of_range ? HUGE_VAL : number * unit->factor;
}

/// What those who ask for a kernel event mostly want.
std::string_view instead_of(std::string_view kernel_event) {
  if (kernel_event == "create") return "for new files leave out -e, or give -e new; ";
  if (kernel_event == "close") return "for written files leave out -e; ";
  return kernel_event == "move" ? "for moved files give -e moved_to,moved_from; " : "";
}

EventSet events_named(std::string_view text) {
  using enum EventKind;
  const std::string name = sys::replaced(sys::lower_case(text), '-', "_");
  if (std::ranges::count(kKernelOnlyNames, name) > 0) {
    throw sys::Error(
        "'{0}' is a raw kernel event; {1}to see those, run {2} --inotifywait -m -e {0} PATH", name,
        instead_of(name), PROGRAM_NAME);
  }
  // What a gap hides from one event, a scan finds as another.
  const auto sets = std::to_array<EventSet>(
      {kAdded,
       kRemoved,
       {CloseWrite, MovedTo, Existing, Delete, MovedFrom, Deleted},
       {CloseWrite, MovedTo, Existing, Delete, MovedFrom, Deleted, Attrib, Modify},
       kAdded.only(Novelty::New),
       kAdded.only(Novelty::Changed),
       kAdded.only(Novelty::Renamed),
       {Attrib},
       {Modify},
       {CloseWrite, Existing},
       {MovedTo, Existing},
       {Existing},
       {Delete, Deleted},
       {MovedFrom, Deleted},
       {Deleted}});
  return sets[parse_keyword(name, kEventNames)];
}

}  // namespace

std::string with_home(const std::string& text) {
  if (text != "~" && !text.starts_with("~/")) return text;
  const char* home = std::getenv("HOME");
  if (home == nullptr || *home == '\0') {
    throw sys::Error("'{}' starts with ~, but HOME is not set", text);
  }
  return home + text.substr(1);
}

std::string parse_typed_path(const std::string& text) {
  return sys::parse_path(with_home(text));
}

Duration parse_duration(std::string_view text) {
  const sys::Error refusal("'{}' is not a duration, such as 2, 0.5, 500ms, 30s, 5m, 1h30m or 1d",
                           text);
  std::chrono::duration<double, std::nano> exact{};
  std::string_view rest = sys::trimmed(text);
  // In 1h30 the last number is not seconds, so only a number by itself may lack a unit.
  if (rest.find_first_not_of(kInNumber) != std::string_view::npos &&
      kInNumber.find(rest.back()) != std::string_view::npos && !rest.starts_with('-')) {
    throw sys::Error(refusal);
  }
  do {
    const size_t next = rest.find_first_of(kInNumber, rest.find_first_not_of("-0123456789."));
    exact += decltype(exact)(parse_quantity(rest.substr(0, next), kNanosecondsIn, refusal));
    rest.remove_prefix(std::min(next, rest.size()));
  } while (!rest.empty());
  if (exact > kLongestDuration) {
    throw sys::Error("'{}' is longer than the limit of {}d", text, kLongestDuration.count());
  }
  return std::max(std::chrono::round<Duration>(exact), Duration(exact > 0s ? 1 : 0));
}

Duration parse_positive_duration(std::string_view text) {
  const Duration duration = parse_duration(text);
  if (duration == 0s) throw sys::Error("it must be more than zero");
  return duration;
}

Duration parse_age(std::string_view text) {
  const Duration age = parse_positive_duration(text);
  for (size_t at = text.find('M'); at != std::string_view::npos; at = text.find('M', at + 1)) {
    if (at + 1 == text.size() || std::isalpha(static_cast<unsigned char>(text[at + 1])) == 0) {
      throw sys::Error("the M in '{}' could mean months; write m for minutes, or 30d for a month",
                       text);
    }
  }
  return age;
}

uint64_t parse_size(std::string_view text) {
  constexpr double kLargest = 1e9 * 0x1p30;
  const double bytes = parse_quantity(
      text, kBytesIn, sys::Error("'{}' is not a size, such as 1, 500, 4k, 1.5M or 2G", text));
  if (bytes > kLargest) throw sys::Error("'{}' is more than the limit of 1000000000G", text);
  return static_cast<uint64_t>(std::ceil(bytes));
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

int parse_signal(std::string_view text) {
  const std::string word = sys::lower_case(sys::trimmed(text));
  for (const int number :
       {SIGHUP, SIGINT, SIGQUIT, SIGABRT, SIGKILL, SIGUSR1, SIGUSR2, SIGALRM, SIGTERM, SIGWINCH}) {
    const std::string name = sys::lower_case(::sigabbrev_np(number));
    if (word == name || word == "sig" + name || word == std::to_string(number)) return number;
  }
  throw sys::Error("'{}' is not TERM, INT, HUP, QUIT, KILL, USR1, USR2, ABRT, ALRM or WINCH", text);
}

size_t parse_keyword(std::string_view text, std::string_view list) {
  const std::vector<std::string_view> keywords = sys::split(list, ',');
  const auto found = std::ranges::find(keywords, sys::lower_case(sys::trimmed(text)));
  if (found == keywords.end()) throw sys::Error("'{}' is not {}", text, sys::one_of(keywords));
  return static_cast<size_t>(found - keywords.begin());
}

EventSet parse_events(std::string_view text) {
  EventSet events;
  for (const std::string_view name : sys::split(text, ',')) {
    if (!sys::trimmed(name).empty()) events.add(events_named(sys::trimmed(name)));
  }
  if (events.empty())
    throw sys::Error("name at least one of {}", sys::one_of(sys::split(kEventNames, ',')));
  return events;
}

}  // namespace dirwatch
