#include "cli/arguments.h"

#include <algorithm>
#include <atomic>

#include "cli/checks.h"
#include "cli/help.h"
#include "cli/hints.h"
#include "cli/path_list.h"
#include "cli/values.h"
#include "control/client.h"
#include "deliver/files/companions.h"
#include "deliver/records/format.h"
#include "model/own_names.h"
#include "run/session.h"
#include "sys/error.h"
#include "sys/fd.h"
#include "sys/log.h"

namespace dirwatch {
namespace {

void gather_paths(const CommandLine& line, Config& config) {
  std::map<std::string, std::string, std::less<>> as_typed;
  const auto add = [&](const std::vector<std::string>& typed) {
    for (const std::string& text : typed) {
      const auto [path, is_new] = as_typed.try_emplace(sys::parse_path(text), text);
      if (is_new) config.paths.push_back(path->first);
    }
  };
  add(line.operands);
  if (line.has_any({"--dev", "--top"}) && line.operands.empty() && !line.has("--fromfile"))
    add({"."});
  for (const std::string& file : line.values("--fromfile")) add(read_path_list(with_home(file)));
  RecordOptions& records = config.delivery.records;
  if (records.style == RecordStyle::Long) records.typed_paths = std::move(as_typed);
}

std::vector<OwnFile> own_files(const Settings& settings) {
  const DeliveryOptions& delivery = settings.config.delivery;
  std::vector<std::string> given = settings.config.watch.unless_files;
  // The file of --newer is never older than itself, and must not pass for what is waited for.
  given.insert(given.begin(), {delivery.state_file, delivery.output_file, delivery.move_done,
                               delivery.move_failed, delivery.output_dir, settings.newer_file});
  std::vector<OwnFile> files;
  for (const std::string& path : given) {
    if (!path.empty()) files.push_back({sys::real_path(path)});
  }
  for (const char* suffix : {"-journal", "-next", "-next-journal"}) {
    if (delivery.keeps_state()) files.push_back({files.front().path + suffix});
  }
  if (delivery.rolls_output()) {
    const RolledNames names(delivery.output_file);
    files.push_back({sys::join(sys::real_path(names.directory), names.prefix), names.suffix});
  }
  for (const int stream : {STDOUT_FILENO, STDERR_FILENO}) {
    if (sys::stat_fd(stream).type != FileType::File) continue;
    files.push_back({sys::read_link(sys::formatted("/proc/self/fd/{}", stream))});
  }
  return files;
}

void warn_of_runaway(const Pattern& pattern, std::string_view name) {
  constexpr uint64_t kMaxWarnings = 10;
  static std::atomic<uint64_t> warnings;
  const uint64_t number = ++warnings;
  if (number > kMaxWarnings) return;
  sys::log("the pattern '{}' takes too long on {}, which counts as no match{}", pattern.text(),
           name, number == kMaxWarnings ? " (further ones are not named)" : "");
}

/// Telling a rename from a removal and an arrival costs time, so it is done only where it shows.
bool shows_renames(const Config& config) {
  const DeliveryOptions& delivery = config.delivery;
  const EventSet events = config.watch.events;
  if (config.shows_top) return false;
  if (events.goes_by_novelty()) return true;
  // -l drops the departure for the sake of the arrival, so that must be selected too.
  if (!events.overlaps(kAdded) ||
      (events.has(EventKind::MovedFrom) && !events.has(EventKind::MovedTo))) {
    return false;
  }
  const RecordStyle style = delivery.records.style;
  const Format format(delivery.records.format);
  return style == RecordStyle::Json || style == RecordStyle::Long || format.has('c') ||
         format.has('o') || !delivery.exec.empty();
}

/// How long a file has to be quiet if it is to end a wait and its writer cannot be seen. That has
/// to leave time for the file to come.
Duration final_guess(const Config& config) {
  const bool ends_at_file = config.watch.until == Until::Ready || config.delivery.count == 1U;
  if (!ends_at_file || config.watch.scan_only) return 0s;
  constexpr Duration kAmple = 2 * kFinalGuess;
  return std::min({kAmple, config.timeout.value_or(kAmple), config.duration.value_or(kAmple)}) / 2;
}

void complete_delivery_options(const CommandLine& line, Config& config) {
  const WatchOptions& watch = config.watch;
  DeliveryOptions& delivery = config.delivery;
  const auto groups = std::ranges::count_if(
      std::array<EventSet, 4>{{kAdded, kRemoved, {EventKind::Attrib}, {EventKind::Modify}}},
      [&](EventSet group) { return watch.events.overlaps(group); });
  delivery.events = watch.events;
  delivery.records.shows_access = watch.events.has(EventKind::Attrib);
  delivery.records.shows_dates = watch.scan_only;
  if (groups > 1 && !line.has("--format")) delivery.records.format = "%e %p";
  delivery.records.shows_authors =
      Format(delivery.records.format).has_author() || line.has("--who");
  const char* no_colour = std::getenv("NO_COLOR");
  delivery.records.allows_colour = no_colour == nullptr || *no_colour == '\0';
  delivery.scan_only = watch.scan_only;
  delivery.follows_links = watch.follows_links;
  delivery.settle = delivery.sets.folders && watch.settle ? 0s : watch.settle;
  delivery.stat_filter = watch.stat_filter;
  delivery.forgets_consumed = watch.selects_by_novelty() || !watch.events.overlaps(kRemoved);
  delivery.tells_health = !config.control_socket.empty();
  if (delivery.sets.folders && watch.settle) delivery.sets.settle = *watch.settle;
  if (delivery.exec_timeout == 0s) delivery.exec_timeout.reset();
  if (!delivery.exec_batch.empty()) {
    delivery.prints_records = line.has("--output");
  } else if (!delivery.exec.empty() && delivery.output_dir.empty()) {
    delivery.prints_records = line.has("--output") || line.has_any(kRecordStyles);
  }
  if (!watch.looks_at_files() || line.has("--top")) delivery.prints_records = false;
  if (line.values("--quiet").size() > 1 && delivery.output_file.empty()) {
    delivery.prints_records = delivery.prints_markers = false;
  }
}

void complete_watch_options(const CommandLine& line, Settings& settings) {
  Config& config = settings.config;
  DeliveryOptions& delivery = config.delivery;
  WatchOptions& watch = config.watch;
  watch.settle = delivery.settle;  // A folder settles as a whole, in delivery.
  watch.takes_files = delivery.takes_files();
  watch.final_guess = final_guess(config);
  watch.has_companions = !delivery.sets.with.empty();
  if (line.has_any({"--recursive", "--dev", "--top", "--folders"}) && !line.has("--max-depth")) {
    settings.rules.max_depth = UINT64_MAX;
  }
  settings.rules.companions = deliver::Companions(delivery.sets).globs();
  delivery.sets.filter = watch.filter = std::make_shared<Filter>(settings.rules, &warn_of_runaway);
  watch.own_files = own_files(settings);
  watch.compare_mtime = line.has("--compare") && !config.compares_content;
  watch.compares_ctime = config.compares_content;
  // Like the state, the content filter and companions have to hear of the files that are not
  // reported.
  watch.keeps_state = delivery.keeps_state() || config.compares_content || delivery.sets.enabled();
  watch.tracks_renames = shows_renames(config);
  watch.pairs_renames = watch.tracks_renames && delivery.records.style == RecordStyle::Long;
  watch.keeps_status = watch.events.has(EventKind::Attrib) || watch.compares_ctime ||
                       watch.stat_filter.newer || watch.stat_filter.min_age ||
                       (delivery.records.style == RecordStyle::Long && delivery.keeps_state());
  watch.sort_by_nanoseconds = delivery.records.nanoseconds;
}

/// --dev only sets defaults, so any other option that is given wins.
void apply_dev_defaults(const CommandLine& line, Settings& settings) {
  // Swap, lock, backup and probe files of vim, Emacs, nano, Kate, GNOME's editors and JetBrains'.
  constexpr const char* kEditorFiles =
      R"(/(\.[^/]*\.(sw[a-px]|swpx|kate-swp)|\.swp|4913|\.#[^/]*|#[^/]*#|\.goutputstream-\w+)$)"
      R"(|(~|___jb_(tmp|old)___)$)";
  Config& config = settings.config;
  DeliveryOptions& delivery = config.delivery;
  settings.rules.gitignore = true;
  settings.rules.excludes.emplace_back(kEditorFiles);
  if (delivery.exec_batch.empty()) return;
  delivery.restart = true;
  delivery.edit_loop = {
      .lets_finish = !line.has("--restart"), .takes_enter = true, .tells_of_runs = !config.quiet};
}

/// The reader of lines has to hear of every file, also to learn where its old lines end. No file
/// is waited for.
void prepare_for_lines(Settings& settings) {
  Config& config = settings.config;
  WatchOptions& watch = config.watch;
  watch.line = Pattern::regex(settings.line_regex, settings.rules.ignore_case);
  for (const std::string& regex : settings.unless_regexes) {
    watch.unless_lines.push_back(Pattern::regex(regex, settings.rules.ignore_case));
  }
  watch.skips_old_lines = !std::exchange(config.initial_scan, true);
  watch.use_leases = false;
  watch.settle = 0s;
  config.catch_up = true;
}

/// The table is of sizes, so no file is waited for. Each write is then an arrival, and needs no
/// MODIFY.
void prepare_for_top(const CommandLine& line, Config& config) {
  WatchOptions& watch = config.watch;
  watch.events = parse_events("both,attrib");
  watch.takes_unfinished = watch.stays_on_mount = true;
  watch.use_leases = config.initial_scan = false;
  watch.settle = 0s;
  config.max_resets = 0;  // A reset would have changes counted twice.
  config.shows_top = line.values("--quiet").size() < 2;
}

/// Works out what the options imply.
void complete_config(const CommandLine& line, Settings& settings) {
  Config& config = settings.config;
  if (line.has("--dev")) apply_dev_defaults(line, settings);
  if (line.has("--top")) prepare_for_top(line, config);
  if (line.has_any({"--dev", "--restart"})) {
    config.watch.events = parse_events("both");
    if (!config.watch.settle) config.watch.settle = 0s;
  }
  if (config.delivery.restart && !line.has("--stop-timeout")) config.delivery.stop.timeout = 10s;
  if (line.has("--events")) config.watch.events = settings.events;
  if (config.delivery.dry_run) config.watch.scan_only = true;
  if (config.delivery.restart && !line.has("--initial-scan")) config.initial_scan = false;
  if (config.delivery.keeps_state() || config.delivery.takes_files()) config.catch_up = true;
  if (const std::string& file = settings.newer_file; !file.empty()) {
    const sys::FileInfo info = sys::stat_path(file, sys::Follow::Yes);
    if (info.error != 0) throw sys::Error("--newer: {}: {}", file, sys::describe(info.error));
    config.watch.stat_filter.newer = info.mtime;
  }
  if (config.watch.until == Until::Line) prepare_for_lines(settings);
  complete_delivery_options(line, config);
  complete_watch_options(line, settings);
}

}  // namespace

Outcome obey_arguments(int argc, char** argv) {
  if (argc < 2) {
    std::ignore = sys::write_all(STDERR_FILENO, short_help());
    return {ExitStatus::Error};
  }
  Settings settings;
  const std::vector<Option> table = option_table(settings);
  CommandLine line = parse_command_line(table, {argv + 1, argv + argc});
  if (line.has_any({"--help", "-h"})) {
    sys::print(line.has("--help") ? full_help(table) : short_help());
    return {};
  }
  if (line.has("--version")) {
    sys::print(PROGRAM_NAME " " PROGRAM_VERSION "\n");
    return {};
  }

  Config& config = settings.config;
  for (std::string& operand : line.operands) operand = with_home(operand);
  for (auto* command : {&config.delivery.exec, &config.delivery.exec_batch}) {
    if (!command->empty()) command->front() = with_home(command->front());
  }
  if (line.has("--list")) {
    check_list(line);
    print_list(config.delivery.state_file, settings.list, line.has("--json"));
    return {};
  }
  if (line.has("--who") && !line.has_any(kRecordStyles) &&
      !line.has_any({"--top", "--exec", "--exec-batch", "--output-dir"})) {
    config.delivery.records.style = RecordStyle::Long;
  }
  gather_paths(line, config);
  config.quiet = line.has("--quiet");
  if (config.timeout == 0s) config.timeout.reset();
  if (line.has("--send")) {
    check_send(line, config, settings.send);
    const bool is_ok = send_requests({config.control_socket, settings.send, config.paths,
                                      line.has("--json"), config.quiet, config.timeout});
    return {is_ok ? ExitStatus::Done : ExitStatus::Error};
  }

  sys::tracing = line.has("--verbose");
  complete_config(line, settings);
  if (!settings.unless_regexes.empty() && config.watch.until != Until::Line) {
    throw sys::Error("--unless line= needs --until line=");
  }
  check_run(line, config);
  give_hints(line, settings);
  if (config.delivery.dry_run) config.delivery.output_file.clear();  // Its records go to stdout.
  return run_session(config);
}

}  // namespace dirwatch
