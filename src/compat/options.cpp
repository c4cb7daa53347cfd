#include "compat/options.h"

#include <fcntl.h>
#include <getopt.h>

#include <array>
#include <climits>
#include <cstdio>

#include "compat/event_names.h"
#include "compat/help.h"
#include "model/path_list.h"
#include "sys/path.h"

namespace dirwatch::compat {
namespace {

enum LongOnly : int {
  FormatOption = UCHAR_MAX + 1,
  NoNewlineOption,
  TimefmtOption,
  FromfileOption,
  ExcludeOption,
  ExcludeIOption,
  IncludeOption,
  IncludeIOption,
};

constexpr const char* kShortOptions = "cde:fhmo:qrst:FIPS";

/// Refused options are listed too, so that the same abbreviations are ambiguous.
constexpr auto kLongOptions = std::to_array<option>({
    {"help", no_argument, nullptr, 'h'},
    {"event", required_argument, nullptr, 'e'},
    {"monitor", no_argument, nullptr, 'm'},
    {"quiet", no_argument, nullptr, 'q'},
    {"timeout", required_argument, nullptr, 't'},
    {"filename", no_argument, nullptr, 'f'},
    {"recursive", no_argument, nullptr, 'r'},
    {"inotify", no_argument, nullptr, 'I'},
    {"fanotify", no_argument, nullptr, 'F'},
    {"filesystem", no_argument, nullptr, 'S'},
    {"csv", no_argument, nullptr, 'c'},
    {"daemon", no_argument, nullptr, 'd'},
    {"syslog", no_argument, nullptr, 's'},
    {"no-dereference", no_argument, nullptr, 'P'},
    {"format", required_argument, nullptr, FormatOption},
    {"no-newline", no_argument, nullptr, NoNewlineOption},
    {"timefmt", required_argument, nullptr, TimefmtOption},
    {"fromfile", required_argument, nullptr, FromfileOption},
    {"outfile", required_argument, nullptr, 'o'},
    {"exclude", required_argument, nullptr, ExcludeOption},
    {"excludei", required_argument, nullptr, ExcludeIOption},
    {"include", required_argument, nullptr, IncludeOption},
    {"includei", required_argument, nullptr, IncludeIOption},
    {},
});

/// Zero, a negative number and a lifetime all mean no timeout.
std::optional<Duration> parse_timeout(const char* text) {
  constexpr std::string_view kAdvice = "Please specify a long int value.";
  if (*text == '\0') {
    throw sys::Error("The provided value is not a valid timeout value.\n{}", kAdvice);
  }
  char* end = nullptr;
  errno = 0;
  const long seconds = std::strtol(text, &end, 10);
  if (errno == ERANGE) {
    throw sys::Error("Something went wrong with the timeout value you provided.\n{}",
                     sys::describe(ERANGE));
  }
  if (*end != '\0') {
    throw sys::Error("'{}' is not a valid timeout value.\n{}", sys::printable(text), kAdvice);
  }
  if (seconds <= 0 || seconds >= INT_MAX) return std::nullopt;
  return std::chrono::seconds(seconds);
}

/// Returns whether to go on.
bool apply(int key, const char* value, Options& options) {
  switch (key) {
    case 'c': options.layout.is_csv = true; break;
    case 'd': options.daemon = options.monitor = options.messages.uses_syslog = true; break;
    case 'e': options.events |= parse_event_names(value); break;
    case 'm': options.monitor = true; break;
    case 'o': options.outfile = value; break;
    case 'q': ++options.messages.quietness; break;
    case 'r': options.recursive = true; break;
    case 's': options.messages.uses_syslog = true; break;
    case 't': options.timeout = parse_timeout(value); break;
    case 'F':  // It names a mechanism, and gives the same events.
    case 'I': break;
    case 'P': options.no_dereference = true; break;
    case FormatOption: options.layout.format = value; break;
    case NoNewlineOption: options.layout.no_newline = true; break;
    case TimefmtOption: options.layout.time_format = value; break;
    case FromfileOption:
      if (options.fromfile) throw sys::Error("Multiple --fromfile options given.");
      options.fromfile = value;
      break;
    case ExcludeOption:
    case ExcludeIOption: options.filter.add(value, false, key == ExcludeIOption); break;
    case IncludeOption:
    case IncludeIOption: options.filter.add(value, true, key == IncludeIOption); break;
    case 'f':
      throw sys::Error(
          "The '--filename' option no longer exists.  The option it enabled in earlier\n"
          "versions of inotifywait is now turned on by default.");
    case 'S':
      throw sys::Error("-S (--filesystem) needs fanotify, which " PROGRAM_NAME
                       " does not use; try -r instead.");
    case 'h': std::fputs(kHelp, stdout); return false;
    default: return false;
  }
  return true;
}

void check_combination(const Options& options) {
  const auto& [is_csv, format, time_format, no_newline] = options.layout;
  if (format && is_csv) throw sys::Error("-c and --format cannot both be specified.");
  if (!format && no_newline) throw sys::Error("--no-newline cannot be specified without --format.");
  if (!format && time_format) throw sys::Error("--timefmt cannot be specified without --format.");
  if (format && format->find("%T") != std::string::npos && !time_format) {
    throw sys::Error("%T is in --format string, but --timefmt was not specified.");
  }
  if (options.daemon && !options.outfile) throw sys::Error("-o must be specified with -d.");
  // Bare names would have nothing to part one record from the next.
  std::string record;
  options.layout.append(record, "", {0, ~0U, 0, ""});
  if (record.empty()) throw sys::Error("Something is wrong with your format string.");
}

void add_operand(std::string_view word, Options& options) {
  word = word.substr(0, word.find('\0'));
  if (word.empty() || word == "@") return;
  if (word.starts_with('@')) {
    options.excluded.insert(sys::join(word.substr(1), ""));
  } else {
    options.paths.emplace_back(word);
  }
}

/// A list that cannot be opened is not fatal to inotifywait, if there are operands too.
void read_operands(const std::string& path, Options& options) {
  const sys::Fd file = path == "-" ? sys::Fd(::dup(STDIN_FILENO)) : sys::open_file(path, O_RDONLY);
  std::string list;
  if (!file) {
    const std::string reason = sys::describe(errno);
    Messages().problem(sys::formatted("Couldn't open {}: {}", sys::printable(path), reason));
  } else if (sys::read_all(file.get(), list, kLargestPathList) == EFBIG ||
             has_too_many_paths(list)) {
    refuse_path_list(sys::printable(path));
  }
  for (const std::string_view line : sys::split(list, '\n')) add_operand(line, options);
}

}  // namespace

std::optional<Options> parse_options(int argc, char** argv) {
  // getopt starts its complaints with the first word.
  std::string name = "inotifywait";
  std::vector<char*> words(argv, argv + argc);
  words.front() = name.data();

  Options options;
  optind = 0;
  for (;;) {
    const int key = ::getopt_long(argc, words.data(), kShortOptions, kLongOptions.data(), nullptr);
    if (key == -1) break;
    if (!apply(key, optarg, options)) return std::nullopt;
  }
  if (options.events == 0) options.events = IN_ALL_EVENTS;
  check_combination(options);
  if (options.fromfile) read_operands(*options.fromfile, options);
  for (auto word = words.begin() + optind; word != words.end(); ++word) add_operand(*word, options);
  if (options.paths.empty()) throw sys::Error("No files specified to watch!");
  return options;
}

}  // namespace dirwatch::compat
