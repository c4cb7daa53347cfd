#include "cli/options.h"

#include <climits>

#include "cli/values.h"
#include "control/protocol.h"
#include "sys/error.h"

namespace dirwatch {
namespace {

using Take = std::function<void(const std::string&)>;

constexpr uint64_t kMaxJobs = 1024;
constexpr uint64_t kMaxNumber = INT64_MAX;

// Each in the order of its enum.
constexpr auto kPollModes = std::to_array<std::string_view>({"auto", "always", "never"});
constexpr auto kConditions = std::to_array<std::string_view>(
    {"ready", "exists", "gone", "empty", "listening", "line=REGEX"});
constexpr auto kComparisons = std::to_array<std::string_view>({"mtime", "content"});
constexpr auto kListings = std::to_array<std::string_view>({"failed", "history"});
constexpr auto kTriggers = std::to_array<std::string_view>({"periodic", "delivery"});
constexpr auto kLabelStyles = std::to_array<std::string_view>({"counter", "date"});

/// For an option that counts only by being given.
void note(const std::string& /*value*/) {}

template <typename Target, typename Value>
Take set(Target& target, Value value) {
  return [&target, value](const std::string&) { target = value; };
}

template <typename Target, typename Parse>
Take parsed(Target& target, Parse parse) {
  return [&target, parse](const std::string& text) { target = parse(text); };
}

template <typename Target>
Take text(Target& target) {
  return parsed(target, std::identity());
}

template <typename Target>
Take number(Target& target, uint64_t least = 1, uint64_t most = kMaxNumber) {
  return parsed(target, [=](const std::string& text) { return parse_number(text, least, most); });
}

template <typename Enum>
Take keyword(Enum& target, std::span<const std::string_view> keywords) {
  return parsed(target,
                [=](const std::string& text) { return Enum(parse_keyword(text, keywords)); });
}

template <typename Enum>
Take keyword(std::optional<Enum>& target, std::span<const std::string_view> keywords) {
  return
      [&target, keywords](const std::string& text) { keyword(target.emplace(), keywords)(text); };
}

Take each(std::vector<std::string>& target) {
  return [&target](const std::string& text) { target.push_back(text); };
}

std::vector<Option> selection_options(Settings& settings) {
  FilterRules& rules = settings.rules;
  StatFilter& filter = settings.config.watch.stat_filter;
  WatchOptions& watch = settings.config.watch;
  return {
      {"-r,--recursive", "", "Include sub-directories", set(rules.max_depth, UINT64_MAX)},
      {"--max-depth", "N", "Recurse this deep; 1 is PATH's own files", number(settings.max_depth)},
      {"-L,--follow", "", "Treat a symlink as what it leads to", set(watch.follows_links, true)},
      {"-g,--glob", "GLOB", "Select files by shell glob; '!GLOB' skips them", each(rules.globs)},
      {"-p,--pattern", "REGEX", "Select files by base name (PCRE2)", each(rules.patterns)},
      {"--include", "REGEX", "Select files by path below PATH", each(rules.includes)},
      {"--exclude", "REGEX", "Skip files by path below PATH", each(rules.excludes)},
      {"--exclude-dir", "GLOB", "Neither enter nor watch such directories",
       each(rules.excluded_directories)},
      {"-i,--ignore-case", "", "Match in any letter case", set(rules.ignore_case, true)},
      {"--ignore-temp", "", "Skip dot-files, *~, *.tmp, *.part and the like",
       set(rules.ignore_temp, true)},
      {"--gitignore", "", "Skip what git would ignore", set(rules.gitignore, true)},
      {"--min-size", "SIZE", "Skip smaller files", parsed(filter.min_size, parse_size)},
      {"--max-age", "T", "Skip files whose mtime is older", parsed(filter.max_age, parse_age)},
      {"--min-age", "T", "Select files that have not changed for T",
       parsed(filter.min_age, parse_age)},
      {"--newer", "FILE", "Select files changed since FILE was written",
       parsed(settings.newer_file, parse_typed_path)},
      {"--fromfile", "FILE", "Read PATHs from FILE, one a line; - is stdin",
       each(settings.path_lists)},
  };
}

std::vector<Option> event_options(Settings& settings) {
  WatchOptions& watch = settings.config.watch;
  return {
      {"-e,--events,--event", "LIST", "added (default), removed, both, all; see below",
       [&](const std::string& list) { settings.events.add(parse_events(list)); }},
      {"--no-initial-scan", "", "Report only what changes from now on",
       set(settings.config.initial_scan, false)},
      {"--new-only", "", "Skip rewrites of known files", set(watch.new_only, true)},
      {"--compare", "WHAT", "Skip rewrites that keep the mtime, or content",
       keyword(settings.compare, kComparisons)},
      {"--settle", "T", "Wait for T of quiet; 0 for no default waits",
       parsed(watch.settle, parse_duration)},
      {"--dirs", "", "Also report sub-directories", set(watch.directories, true)},
      {"--state", "FILE", "Remember across runs what was handled",
       parsed(settings.config.delivery.state_file, parse_typed_path)},
  };
}

/// The REGEX of "line=REGEX".
std::optional<std::string> line_regex_in(const std::string& text) {
  constexpr std::string_view kLine = "line=";
  if (!sys::lower_case(text).starts_with(kLine)) return std::nullopt;
  return text.substr(kLine.size());
}

void take_condition(Settings& settings, const std::string& text) {
  std::optional<Until>& until = settings.config.watch.until;
  settings.line_regex = line_regex_in(text);
  if (!settings.line_regex) return keyword(until, kConditions)(text);
  until = Until::Line;
}

void take_failure_sign(Settings& settings, const std::string& text) {
  if (const std::optional<std::string> regex = line_regex_in(text)) {
    settings.unless_regexes.push_back(*regex);
  } else {
    settings.config.watch.unless_files.push_back(parse_typed_path(text));
  }
}

std::vector<Option> ending_options(Settings& settings) {
  Config& config = settings.config;
  return {
      {"--until", "CONDITION", "Exit once this holds for every PATH; see below",
       std::bind_front(&take_condition, std::ref(settings))},
      {"--unless", "SIGN", "Give up at this FILE, or at line=REGEX",
       std::bind_front(&take_failure_sign, std::ref(settings))},
      {"--pid", "PID", "Give up when this process has ended",
       parsed(config.pid,
              [](const std::string& pid) {
                return static_cast<pid_t>(parse_number(pid, 1, INT_MAX));
              })},
      {"-n,--count", "N", "Exit after N events", number(config.delivery.count)},
      {"--idle", "T", "Exit once nothing has happened for T", parsed(config.idle, parse_duration)},
      {"--scan-only", "", "Look once, handle what is there and exit",
       set(config.watch.scan_only, true)},
      {"-t,--timeout", "T", "Give up after T, with status 2",
       parsed(config.timeout, parse_duration)},
      {"--duration", "T", "Exit after T", parsed(config.duration, parse_duration)},
      {"--must-exist", "", "Fail if a PATH is missing at start", set(config.must_exist, true)},
  };
}

std::vector<Option> output_options(Settings& settings) {
  DeliveryOptions& delivery = settings.config.delivery;
  RecordOptions& records = delivery.records;
  return {
      {"-l,--long", "", "Print time, change, size and path, for people",
       set(records.style, RecordStyle::Long)},
      {"--who", "", "Name the process behind each event; needs root", note},
      {"--top", "", "Sum the changes up by directory, in a table", note},
      {"-f,--format", "FMT", "Print each event like this; see below", text(settings.format)},
      {"--timefmt", "FMT", "strftime format for %T, %M and -l", text(records.time_format)},
      {"--json", "", "Print one JSON object a line", set(records.style, RecordStyle::Json)},
      {"-c,--csv", "", "Print event,path,size,mtime", set(records.style, RecordStyle::Csv)},
      {"-0,--null", "", "End records with NUL", set(records.terminator, '\0')},
      {"-o,--output,--outfile", "FILE", "Append records to FILE",
       parsed(delivery.output_file,
              [](const std::string& file) { return file == "-" ? "" : parse_typed_path(file); })},
      {"-q,--quiet", "", "No status lines; -qq, no events either",
       [&](const std::string&) { ++settings.quietness; }},
      {"-v,--verbose", "", "Say why each file is skipped, waits or runs", note},
  };
}

std::vector<Option> command_options(DeliveryOptions& delivery) {
  return {
      {"-x,--exec", kCommand, "Run CMD for each event; {} is the path", each(delivery.exec)},
      {"-X,--exec-batch", kCommand, "Run CMD for each batch, records on its stdin",
       each(delivery.exec_batch)},
      {"--restart", "", "With -X: keep CMD running, restart on change",
       set(delivery.restart, true)},
      {"--dev", "", "Defaults for a source tree and its edit loop", note},
      {"--debounce", "T", "Quiet time that closes a batch of -X (100ms)",
       parsed(delivery.debounce, parse_duration)},
      {"-j,--jobs", "N", "Run this many commands at once (1)", number(delivery.jobs, 1, kMaxJobs)},
      {"--retries", "N", "Try a failed command again this often (0)", number(delivery.retries, 0)},
      {"--retry-on", "CODES", "Retry without limit on these exit codes",
       [&](const std::string& list) {
         for (const int status : parse_exit_statuses(list)) delivery.retry_on.push_back(status);
       }},
      {"--retry-delay", "T", "First delay, doubled each time (1)",
       parsed(delivery.retry_delay, parse_duration)},
      {"--exec-timeout", "T", "End a command that takes longer",
       parsed(delivery.exec_timeout, parse_duration)},
      {"--stop-signal", "SIG", "End a command with this signal (TERM)",
       parsed(delivery.stop.signal, parse_signal)},
      {"--stop-timeout", "T", "Then kill it after T (2; 10 with --restart)",
       parsed(delivery.stop.timeout, parse_duration)},
      {"--dry-run", "", "Scan once and only say what would be done", set(delivery.dry_run, true)},
  };
}

std::vector<Option> hot_folder_options(Settings& settings) {
  DeliveryOptions& delivery = settings.config.delivery;
  return {
      {"--move-done", "DIR", "Move files there after success",
       parsed(delivery.move_done, parse_typed_path)},
      {"--move-failed", "DIR", "Move files there after failure",
       parsed(delivery.move_failed, parse_typed_path)},
      {"--move-name", "TEMPLATE", "The name after a move ({rel})", text(delivery.move_name)},
      {"--delete-done", "", "Delete files after success", set(delivery.delete_done, true)},
      {"--prune", "", "Remove sub-directories that this has emptied", set(delivery.prune, true)},
      {"--output-dir", "DIR", "Copy files there, or filter them through CMD",
       parsed(delivery.output_dir, parse_typed_path)},
      {"--output-name", "TEMPLATE", "The name in --output-dir ({rel})", text(delivery.output_name)},
      {"--with", "TEMPLATE", "Wait for a companion, such as '{}.sha256'", each(delivery.sets.with)},
      {"--without", "TEMPLATE", "Wait while this exists, such as '{}.lock'",
       each(delivery.sets.without)},
      {"--folders", "", "Take each directory in a PATH as one unit",
       set(delivery.sets.folders, true)},
      {"--shared", "", "Share the files with other dirwatches", set(delivery.shared, true)},
      {"--list", "WHAT", "Print failed or history from --state, and exit",
       keyword(settings.list, kListings)},
  };
}

std::vector<Option> batch_options(BatchOptions& batches) {
  return {
      {"--batch-count", "N", "Close a batch at N events", number(batches.count)},
      {"--batch-duration", "T", "Close a batch T after its first event",
       parsed(batches.duration, parse_positive_duration)},
      {"--batch-label", "STYLE", "counter (default) or date", keyword(batches.label, kLabelStyles)},
  };
}

std::vector<Option> control_options(Settings& settings) {
  Config& config = settings.config;
  return {
      {"--control", "SOCKET", "Take commands on this Unix socket",
       parsed(config.control_socket, with_home)},
      {"--send", "COMMAND", "Send a command to the dirwatch at --control",
       parsed(settings.send, verb_named)},
      {"--max-wait", "T", "Be unhealthy if a file waits longer than T (1h)",
       parsed(config.max_wait, parse_duration)},
      {"--stopped", "", "Start without watching", set(config.starts_stopped, true)},
      {"--catch-up", "", "On resume, report what changed meanwhile", set(config.catch_up, true)},
      {"--ready-fd", "N", "Write a newline to N once watching",
       parsed(
           config.ready_fd,
           [](const std::string& fd) { return static_cast<int>(parse_number(fd, 0, INT_MAX)); })},
  };
}

std::vector<Option> rare_options(Config& config) {
  WatchOptions& watch = config.watch;
  RecordOptions& records = config.delivery.records;
  return {
      {"--poll", "WHEN", "auto (default), always or never", keyword(watch.poll, kPollModes)},
      {"--poll-interval", "T", "Poll this often (2)",
       parsed(watch.poll_interval, parse_positive_duration)},
      {"--sync-interval", "T", "Check each PATH by name this often (10)",
       parsed(watch.sync_interval, parse_duration)},
      {"--no-lease", "", "Never probe for writers with a lease", set(watch.use_leases, false)},
      {"--init-delay", "T", "Wait before watching", parsed(config.init_delay, parse_duration)},
      {"--initial-scan", "", "Report existing files first (default)",
       set(config.initial_scan, true)},
      {"-m,--monitor", "", "Keep running, which is the default", note},
      {"--marker", "", "Print SCAN_END after each scan", set(config.delivery.prints_markers, true)},
      {"--no-newline", "", "End records with nothing", set(records.terminator, "")},
      {"--nanoseconds", "", "Sort and print mtimes with their fraction",
       set(records.nanoseconds, true)},
      {"--drain-timeout", "T", "Longest wait for commands and output (180)",
       parsed(config.drain_timeout, parse_positive_duration)},
      {"--checkpoint-trigger", "WHEN", "periodic (default) or delivery",
       keyword(config.checkpoint_trigger, kTriggers)},
      {"--checkpoint-period", "T", "Time between checkpoints (1)",
       parsed(config.checkpoint_period, parse_positive_duration)},
      {"--max-resets", "N", "Halt after so many resets in a row (5)", number(config.max_resets)},
      {"--reset-timeout", "T", "Longest time for one reset (180)",
       parsed(config.reset_timeout, parse_positive_duration)},
  };
}

std::vector<Option> other_options() {
  return {
      {"--inotifywait", "", "As the first argument: behave as inotifywait",
       [](const std::string&) { throw sys::Error("it must be the first argument"); }},
      {"-h", "", "Print the commonest options", note},
      {"--help", "", "Print this help", note},
      {"-V,--version", "", "Print the version", note},
  };
}

}  // namespace

std::vector<OptionGroup> option_table(Settings& settings) {
  Config& config = settings.config;
  return {{"Which files", selection_options(settings)},
          {"Which changes", event_options(settings)},
          {"When to end", ending_options(settings)},
          {"Output", output_options(settings)},
          {"Commands", command_options(config.delivery)},
          {"Hot folders", hot_folder_options(settings)},
          {"Batches", batch_options(config.delivery.batches)},
          {"Control", control_options(settings)},
          {"Rarely needed", rare_options(config)},
          {"Other", other_options()}};
}

}  // namespace dirwatch
