#include "compat/options.h"

#include <fcntl.h>
#include <getopt.h>

#include <climits>
#include <cstdio>
#include <functional>

#include "compat/event_names.h"
#include "compat/help.h"
#include "model/path_list.h"
#include "sys/path.h"

namespace dirwatch::compat {
namespace {

/// A row of the option table.
struct Row {
  const char* name;
  char letter;                 ///< 0 if it has none.
  int argument;                ///< Whether it takes a value, in getopt's terms.
  std::function<void()> take;  ///< It finds the value in `optarg`.
};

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

/// Refused options are listed too, so that the same abbreviations are ambiguous.
std::vector<Row> table_for(Options& options) {
  Layout& layout = options.layout;
  Messages& messages = options.messages;
  const auto refuse = [](const char* why) { return [why] { throw sys::Error("{}", why); }; };
  return {
      {"help", 'h', no_argument, [] { std::fputs(kHelp, stdout); }},
      {"event", 'e', required_argument, [&] { options.events |= parse_event_names(optarg); }},
      {"monitor", 'm', no_argument, [&] { options.monitor = true; }},
      {"quiet", 'q', no_argument, [&] { ++messages.quietness; }},
      {"timeout", 't', required_argument, [&] { options.timeout = parse_timeout(optarg); }},
      {"filename", 'f', no_argument,
       refuse("The '--filename' option no longer exists.  The option it enabled in earlier\n"
              "versions of inotifywait is now turned on by default.")},
      {"recursive", 'r', no_argument, [&] { options.recursive = true; }},
      {"inotify", 'I', no_argument, [] {}},
      {"fanotify", 'F', no_argument, [] {}},  // It names a mechanism, and gives the same events.
      {"filesystem", 'S', no_argument,
       refuse("-S (--filesystem) needs fanotify, which " PROGRAM_NAME
              " does not use; try -r instead.")},
      {"csv", 'c', no_argument, [&] { layout.is_csv = true; }},
      {"daemon", 'd', no_argument,
       [&] { options.daemon = options.monitor = messages.uses_syslog = true; }},
      {"syslog", 's', no_argument, [&] { messages.uses_syslog = true; }},
      {"no-dereference", 'P', no_argument, [&] { options.no_dereference = true; }},
      {"format", 0, required_argument, [&] { layout.format = optarg; }},
      {"no-newline", 0, no_argument, [&] { layout.no_newline = true; }},
      {"timefmt", 0, required_argument, [&] { layout.time_format = optarg; }},
      {"fromfile", 0, required_argument,
       [&] {
         if (options.fromfile) throw sys::Error("Multiple --fromfile options given.");
         options.fromfile = optarg;
       }},
      {"outfile", 'o', required_argument, [&] { options.outfile = optarg; }},
      {"exclude", 0, required_argument, [&] { options.filter.add(optarg, false, 0); }},
      {"excludei", 0, required_argument, [&] { options.filter.add(optarg, false, REG_ICASE); }},
      {"include", 0, required_argument, [&] { options.filter.add(optarg, true, 0); }},
      {"includei", 0, required_argument, [&] { options.filter.add(optarg, true, REG_ICASE); }},
  };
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
  if (!file) {
    const std::string reason = sys::describe(errno);
    return Messages().problem(sys::formatted("Couldn't open {}: {}", sys::printable(path), reason));
  }
  const std::string list = sys::read_all(file, kLargestPathList).text;
  require_short_list(list, sys::printable(path));
  for (const std::string_view line : sys::split(list, '\n')) add_operand(line, options);
}

}  // namespace

std::optional<Options> parse_options(int argc, char** argv) {
  Options options;
  const std::vector<Row> table = table_for(options);
  std::string letters;
  std::vector<option> names;
  int spare_key = UCHAR_MAX;
  for (const auto& [name, letter, argument, take] : table) {
    if (letter != 0) letters += letter + std::string(argument == no_argument ? "" : ":");
    names.push_back({name, argument, nullptr, letter != 0 ? letter : ++spare_key});
  }
  names.emplace_back();

  argv[0] = const_cast<char*>("inotifywait");  // getopt starts its complaints with this.
  while (true) {
    const int key = ::getopt_long(argc, argv, letters.c_str(), names.data(), nullptr);
    if (key == -1) break;
    const auto row = std::ranges::find(names, key, &option::val) - names.begin();
    if (key != '?') table[static_cast<size_t>(row)].take();
    if (key == '?' || key == 'h') return std::nullopt;
  }
  if (options.events == 0) options.events = IN_ALL_EVENTS;
  check_combination(options);
  if (options.fromfile) read_operands(*options.fromfile, options);
  for (int at = optind; at < argc; ++at) add_operand(argv[at], options);
  if (options.paths.empty()) throw sys::Error("No files specified to watch!");
  return options;
}

}  // namespace dirwatch::compat
