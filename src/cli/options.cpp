#include "cli/options.h"

#include <climits>

#include "cli/values.h"
#include "control/protocol.h"
#include "sys/error.h"

namespace dirwatch {
namespace {

using Take = std::function<void(const std::string&)>;

constexpr uint64_t kMaxJobs = 1024;
constexpr std::string_view kLine = "line=";

Option heading(std::string_view title) {
  return {"", "", title};
}

Take set(auto& target, auto value) {
  return [&target, value](const std::string&) { target = value; };
}

Take flag(bool& target) {
  return set(target, true);
}

Take parsed(auto& target, auto parse) {
  return [&target, parse](const std::string& text) { target = parse(text); };
}

template <typename Number = uint64_t>
Take number(auto& target, uint64_t least = 1, uint64_t most = INT64_MAX) {
  return parsed(target, [=](const std::string& text) {
    return static_cast<Number>(parse_number(text, least, most));
  });
}

/// The keywords stand between commas, in the order of the enum, or for false and true.
template <typename Enum>
Take keyword(Enum& target, std::string_view keywords) {
  return parsed(target,
                [=](const std::string& text) { return Enum(parse_keyword(text, keywords)); });
}

Take each(std::vector<std::string>& target) {
  return [&target](const std::string& text) { target.push_back(text); };
}

void take_condition(Settings& settings, const std::string& text) {
  // In the order of Until.
  constexpr std::string_view kConditions = "ready,exists,gone,empty,listening,line=REGEX";
  const bool is_line = sys::lower_case(text).starts_with(kLine);
  if (is_line) settings.line_regex = text.substr(kLine.size());
  settings.config.watch.until = is_line ? Until::Line : Until(parse_keyword(text, kConditions));
}

void take_failure_sign(Settings& settings, const std::string& text) {
  if (sys::lower_case(text).starts_with(kLine)) {
    settings.unless_regexes.push_back(text.substr(kLine.size()));
  } else {
    settings.config.watch.unless_files.push_back(parse_typed_path(text));
  }
}

void take_exit_statuses(std::vector<int>& statuses, const std::string& list) {
  for (const std::string_view word : sys::split(list, ',')) {
    statuses.push_back(static_cast<int>(parse_number(word, 1, UINT8_MAX)));
  }
}

}  // namespace

std::vector<Option> option_table(Settings& settings) {
  Config& config = settings.config;
  FilterRules& rules = settings.rules;
  WatchOptions& watch = config.watch;
  StatFilter& filter = watch.stat_filter;
  DeliveryOptions& delivery = config.delivery;
  RecordOptions& records = delivery.records;
  const auto text = [](auto& target) { return parsed(target, std::identity()); };
  const auto path = [](auto& target) { return parsed(target, parse_typed_path); };
  const auto duration = [](auto& target) { return parsed(target, parse_duration); };
  const auto period = [](auto& target) { return parsed(target, parse_positive_duration); };
  const auto age = [](auto& target) { return parsed(target, parse_age); };
  return {
      heading("Which files"),
      {"-r,--recursive", "", "Include sub-directories"},
      {"--max-depth", "N", "Recurse this deep; 1 is PATH's own files", number(rules.max_depth)},
      {"-L,--follow", "", "Treat a symlink as what it leads to", flag(watch.follows_links)},
      {"-g,--glob", "GLOB", "Select files by shell glob; '!GLOB' skips them", each(rules.globs)},
      {"-p,--pattern", "REGEX", "Select files by base name (PCRE2)", each(rules.patterns)},
      {"--include", "REGEX", "Select files by path below PATH", each(rules.includes)},
      {"--exclude", "REGEX", "Skip files by path below PATH", each(rules.excludes)},
      {"--exclude-dir", "GLOB", "Neither enter nor watch such directories",
       each(rules.excluded_directories)},
      {"-i,--ignore-case", "", "Match in any letter case", flag(rules.ignore_case)},
      {"--ignore-temp", "", "Skip dot-files, *~, *.tmp, *.part and the like",
       flag(rules.ignore_temp)},
      {"--gitignore", "", "Skip what git would ignore", flag(rules.gitignore)},
      {"--min-size", "SIZE", "Skip smaller files", parsed(filter.min_size, parse_size)},
      {"--max-age", "T", "Skip files whose mtime is older", age(filter.max_age)},
      {"--min-age", "T", "Select files that have not changed for T", age(filter.min_age)},
      {"--newer", "FILE", "Select files changed since FILE was written", path(settings.newer_file)},
      {"--fromfile", "FILE", "Read PATHs from FILE, one a line; - is stdin"},

      heading("Which changes"),
      {"-e,--events,--event", "LIST", "added (default), removed, both, all; see below",
       [&](const std::string& list) { settings.events.add(parse_events(list)); }},
      {"--no-initial-scan", "", "Report only what changes from now on",
       set(config.initial_scan, false)},
      {"--new-only", "", "Skip rewrites of known files", flag(watch.new_only)},
      {"--compare", "WHAT", "Skip rewrites that keep the mtime, or content",
       keyword(config.compares_content, "mtime,content")},
      {"--settle", "T", "Wait for T of quiet; 0 for no default waits", duration(watch.settle)},
      {"--dirs", "", "Also report sub-directories", flag(watch.directories)},
      {"--state", "FILE", "Remember across runs what was handled", path(delivery.state_file)},

      heading("When to end"),
      {"--until", "CONDITION", "Exit once this holds for every PATH; see below",
       std::bind_front(&take_condition, std::ref(settings))},
      {"--unless", "SIGN", "Give up at this FILE, or at line=REGEX",
       std::bind_front(&take_failure_sign, std::ref(settings))},
      {"--pid", "PID", "Give up when this process has ended",
       number<pid_t>(config.pid, 1, INT_MAX)},
      {"-n,--count", "N", "Exit after N events", number(delivery.count)},
      {"--idle", "T", "Exit once nothing has happened for T", duration(config.idle)},
      {"--scan-only", "", "Look once, handle what is there and exit", flag(watch.scan_only)},
      {"-t,--timeout", "T", "Give up after T, with status 2", duration(config.timeout)},
      {"--duration", "T", "Exit after T", duration(config.duration)},
      {"--must-exist", "", "Fail if a PATH is missing at start", flag(config.must_exist)},

      heading("Output"),
      {"-l,--long", "", "Print time, change, size and path, for people",
       set(records.style, RecordStyle::Long)},
      {"--who", "", "Name the process behind each event; needs root"},
      {"--top", "", "Sum the changes up by directory, in a table"},
      {"-f,--format", "FMT", "Print each event like this; see below", text(records.format)},
      {"--timefmt", "FMT", "strftime format for %T, %M and -l", text(records.time_format)},
      {"--json", "", "Print one JSON object a line", set(records.style, RecordStyle::Json)},
      {"-c,--csv", "", "Print event,path,size,mtime", set(records.style, RecordStyle::Csv)},
      {"-0,--null", "", "End records with NUL", set(records.terminator, '\0')},
      {"-o,--output,--outfile", "FILE", "Append records to FILE",
       parsed(delivery.output_file,
              [](const std::string& file) { return file == "-" ? "" : parse_typed_path(file); })},
      {"-q,--quiet", "", "No status lines; -qq, no events either"},
      {"-v,--verbose", "", "Say why each file is skipped, waits or runs"},

      heading("Commands"),
      {"-x,--exec", kCommand, "Run CMD for each event; {} is the path", each(delivery.exec)},
      {"-X,--exec-batch", kCommand, "Run CMD for each batch, records on its stdin",
       each(delivery.exec_batch)},
      {"--restart", "", "With -X: keep CMD running, restart on change", flag(delivery.restart)},
      {"--dev", "", "Defaults for a source tree and its edit loop"},
      {"--debounce", "T", "Quiet time that closes a batch of -X (100ms)",
       duration(delivery.debounce)},
      {"-j,--jobs", "N", "Run this many commands at once (1)", number(delivery.jobs, 1, kMaxJobs)},
      {"--retries", "N", "Try a failed command again this often (0)", number(delivery.retries, 0)},
      {"--retry-on", "CODES", "Retry without limit on these exit codes",
       std::bind_front(&take_exit_statuses, std::ref(delivery.retry_on))},
      {"--retry-delay", "T", "First delay, doubled each time (1)", duration(delivery.retry_delay)},
      {"--exec-timeout", "T", "End a command that takes longer", duration(delivery.exec_timeout)},
      {"--stop-signal", "SIG", "End a command with this signal (TERM)",
       parsed(delivery.stop.signal, parse_signal)},
      {"--stop-timeout", "T", "Then kill it after T (2; 10 with --restart)",
       duration(delivery.stop.timeout)},
      {"--dry-run", "", "Scan once and only say what would be done", flag(delivery.dry_run)},

      heading("Hot folders"),
      {"--move-done", "DIR", "Move files there after success", path(delivery.move_done)},
      {"--move-failed", "DIR", "Move files there after failure", path(delivery.move_failed)},
      {"--move-name", "TEMPLATE", "The name after a move ({rel})", text(delivery.move_name)},
      {"--delete-done", "", "Delete files after success", flag(delivery.delete_done)},
      {"--prune", "", "Remove sub-directories that this has emptied", flag(delivery.prune)},
      {"--output-dir", "DIR", "Copy files there, or filter them through CMD",
       path(delivery.output_dir)},
      {"--output-name", "TEMPLATE", "The name in --output-dir ({rel})", text(delivery.output_name)},
      {"--with", "TEMPLATE", "Wait for a companion, such as '{}.sha256'", each(delivery.sets.with)},
      {"--without", "TEMPLATE", "Wait while this exists, such as '{}.lock'",
       each(delivery.sets.without)},
      {"--folders", "", "Take each directory in a PATH as one unit", flag(delivery.sets.folders)},
      {"--shared", "", "Share the files with other dirwatches", flag(delivery.shared)},
      {"--list", "WHAT", "Print failed or history from --state, and exit",
       keyword(settings.list, "failed,history")},

      heading("Batches"),
      {"--batch-count", "N", "Close a batch at N events", number(delivery.batches.count)},
      {"--batch-duration", "T", "Close a batch T after its first event",
       period(delivery.batches.duration)},
      {"--batch-label", "STYLE", "counter (default) or date",
       keyword(delivery.batches.label, "counter,date")},

      heading("Control"),
      {"--control", "SOCKET", "Take commands on this Unix socket",
       parsed(config.control_socket, with_home)},
      {"--send", "COMMAND", "Send a command to the dirwatch at --control",
       parsed(settings.send, verb_named)},
      {"--max-wait", "T", "Be unhealthy if a file waits longer than T (1h)",
       duration(config.max_wait)},
      {"--stopped", "", "Start without watching", flag(config.starts_stopped)},
      {"--catch-up", "", "On resume, report what changed meanwhile", flag(config.catch_up)},
      {"--ready-fd", "N", "Write a newline to N once watching",
       number<int>(config.ready_fd, 0, INT_MAX)},

      heading("Rarely needed"),
      {"--poll", "WHEN", "auto (default), always or never",
       keyword(watch.poll, "auto,always,never")},
      {"--poll-interval", "T", "Poll this often (2)", period(watch.poll_interval)},
      {"--sync-interval", "T", "Check each PATH by name this often (10)",
       duration(watch.sync_interval)},
      {"--no-lease", "", "Never probe for writers with a lease", set(watch.use_leases, false)},
      {"--init-delay", "T", "Wait before watching", duration(config.init_delay)},
      {"--initial-scan", "", "Report existing files first (default)", flag(config.initial_scan)},
      {"-m,--monitor", "", "Keep running, which is the default"},
      {"--marker", "", "Print SCAN_END after each scan", flag(delivery.prints_markers)},
      {"--no-newline", "", "End records with nothing", set(records.terminator, "")},
      {"--nanoseconds", "", "Sort and print mtimes with their fraction", flag(records.nanoseconds)},
      {"--drain-timeout", "T", "Longest wait for commands and output (180)",
       period(config.drain_timeout)},
      {"--checkpoint-trigger", "WHEN", "periodic (default) or delivery",
       keyword(delivery.stores_each, "periodic,delivery")},
      {"--checkpoint-period", "T", "Time between checkpoints (1)",
       period(config.checkpoint_period)},
      {"--max-resets", "N", "Halt after so many resets in a row (5)", number(config.max_resets)},
      {"--reset-timeout", "T", "Longest time for one reset (180)", period(config.reset_timeout)},

      heading("Other"),
      {"--inotifywait", "", "As the first argument: behave as inotifywait",
       [](const std::string&) { throw sys::Error("it must be the first argument"); }},
      {"-h", "", "Print the commonest options"},
      {"--help", "", "Print this help"},
      {"-V,--version", "", "Print the version"},
  };
}

}  // namespace dirwatch
