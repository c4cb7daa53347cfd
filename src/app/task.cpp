#include "app/task.h"

#include <algorithm>
#include <atomic>

#include "app/options.h"
#include "app/path_list.h"
#include "app/values.h"
#include "deliver/format.h"
#include "model/own_names.h"
#include "sys/error.h"
#include "sys/fd.h"
#include "sys/log.h"

namespace dirwatch {
namespace {

using Names = std::initializer_list<std::string_view>;

bool has_any(const CommandLine& line, Names names) {
  return std::ranges::any_of(names,
                             [&](auto name) { return line.given.contains(std::string(name)); });
}

void refuse_together(const CommandLine& line, std::string_view name, Names others) {
  for (const std::string_view other : others) {
    if (has_any(line, {name}) && has_any(line, {other})) {
      throw sys::Error("{} and {} cannot be used together", name, other);
    }
  }
}

void warn_without(const CommandLine& line, Names names, Names needed) {
  for (const std::string_view name : names) {
    if (has_any(line, {name}) && !has_any(line, needed)) {
      sys::log("{} has no effect without {}", name, sys::one_of(needed));
    }
  }
}

std::vector<std::string> gather_paths(const CommandLine& line, const Settings& settings) {
  std::vector<std::string> paths;
  std::set<std::string> seen;
  const auto add = [&](const std::vector<std::string>& typed) {
    for (const std::string& text : typed) {
      const auto [path, is_new] = seen.insert(parse_path(text));
      if (is_new) paths.push_back(*path);
    }
  };
  add(line.operands);
  for (const std::string& file : settings.path_lists) add(read_path_list(file));
  return paths;
}

SendOptions to_send(const CommandLine& line, const Config& config, Verb verb) {
  const Names allowed{"--send", "--control", "--json", "--quiet", "--timeout", "--fromfile"};
  for (const std::string& name : line.given) {
    if (std::ranges::count(allowed, name) == 0) refuse_together(line, "--send", {name});
  }
  if (config.control_socket.empty()) throw sys::Error("--send needs --control SOCKET");
  if (takes_path(verb) == config.paths.empty()) {
    throw sys::Error("--send: add and remove need a PATH, and the other commands take none");
  }
  SendOptions options{.socket = config.control_socket,
                      .as_json = has_any(line, {"--json"}),
                      .quiet = config.quiet,
                      .timeout = config.timeout};
  for (const std::string& path : config.paths) options.requests.push_back({verb, path});
  if (!takes_path(verb)) options.requests.push_back({verb});
  return options;
}

void check_combinations(const CommandLine& line, const Config& config) {
  refuse_together(line, "--format", {"--json", "--csv"});
  refuse_together(line, "--json", {"--csv"});
  refuse_together(line, "--null", {"--no-newline"});
  refuse_together(line, "--exec-batch", {"--exec", "--output-dir", "--jobs"});
  refuse_together(line, "--scan-only", {"--stopped"});
  if (has_any(line, {"--control"}) && config.control_socket.empty()) {
    throw sys::Error("--control: a path cannot be empty");
  }
  if (config.paths.empty() && config.control_socket.empty()) {
    if (has_any(line, {"--fromfile"})) throw sys::Error("no PATH to watch: --fromfile names none");
    throw sys::Error("no PATH to watch{}; see {} --help",
                     has_any(line, {"--exec", "--exec-batch"})
                         ? " (a command takes the rest of the line, so put PATHs before it)"
                         : "",
                     PROGRAM_NAME);
  }
  if (config.watch.scan_only && !config.initial_scan && !config.delivery.keeps_state()) {
    throw sys::Error("--scan-only with --no-initial-scan has nothing to report without --state");
  }
  if (config.ready_fd && !sys::is_writable(*config.ready_fd)) {
    throw sys::Error("--ready-fd: descriptor {} is not open for writing", *config.ready_fd);
  }
  const DeliveryOptions& delivery = config.delivery;
  if (config.ready_fd == STDOUT_FILENO && delivery.prints_records && delivery.output_file.empty()) {
    throw sys::Error("--ready-fd: closing stdout would lose the events; use -o or another number");
  }
}

void check_delivery(const DeliveryOptions& delivery) {
  if (delivery.moves_files() && !delivery.works_per_file() && delivery.exec_batch.empty()) {
    throw sys::Error("a move follows -x, -X or --output-dir; to do nothing but move, add -x true");
  }
  if (delivery.output_name) {
    const std::string& name = *delivery.output_name;
    if (delivery.output_dir.empty()) throw sys::Error("--output-name needs --output-dir");
    const std::vector<std::string_view> parts = sys::split_path(name);
    if (parts.empty() || name.starts_with('/') || std::ranges::count(parts, "..") > 0) {
      throw sys::Error("--output-name: '{}' is not a name inside --output-dir", name);
    }
  }
  if (!delivery.exec_batch.empty() && delivery.batches.count > BatchOptions::kLargestForCommand) {
    throw sys::Error("--batch-count: the limit with -X is {}", BatchOptions::kLargestForCommand);
  }
  if (delivery.keeps_state() && !delivery.output_file.empty() &&
      sys::real_path(delivery.state_file) == sys::real_path(delivery.output_file)) {
    throw sys::Error("--state and --output must be different files");
  }
}

void warn_of_idle_options(const CommandLine& line, const Settings& settings) {
  const Config& config = settings.config;
  const WatchOptions& watch = config.watch;
  const Format format(config.delivery.records.format);
  if (has_any(line, {"--timefmt"}) && !format.has('T') && !format.has('M')) {
    sys::log("--timefmt has no effect without %T or %M in --format");
  }
  if (has_any(line, {"--poll-interval"}) && watch.poll == PollMode::Never && !watch.scan_only) {
    sys::log("--poll-interval has no effect with --poll never");
  }
  for (const std::string& glob : settings.rules.globs) {
    if (!watch.filter->reaches(2) && sys::split_path(glob).size() > 1 && !glob.starts_with("**")) {
      sys::log("the glob '{}' matches nothing in sub-directories without --recursive", glob);
    }
  }
  if (!watch.events.has(EventKind::Delete)) {
    warn_without(line, {"--exclude-dir"}, {"--recursive", "--max-depth", "--dirs"});
  }
  warn_without(line, {"--jobs"}, {"--exec", "--output-dir"});
  warn_without(line, {"--retries"}, {"--exec", "--exec-batch", "--output-dir"});
  warn_without(line, {"--exec-timeout"}, {"--exec", "--exec-batch"});
  warn_without(line, {"--batch-label"}, {"--batch-count", "--batch-duration", "--exec-batch"});
  warn_without(line,
               {"--checkpoint-trigger", "--checkpoint-period", "--max-resets", "--reset-timeout"},
               {"--state"});
}

std::vector<OwnFile> own_files(const DeliveryOptions& delivery) {
  std::vector<OwnFile> files;
  for (const std::string* path : {&delivery.state_file, &delivery.output_file, &delivery.move_done,
                                  &delivery.move_failed, &delivery.output_dir}) {
    if (!path->empty()) files.push_back({sys::real_path(*path)});
  }
  if (delivery.keeps_state()) files.push_back({files.front().path + "-journal"});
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

Filter::RunawayHandler warn_of_runaways() {
  constexpr uint64_t kMaxWarnings = 10;
  return [warnings = std::make_shared<std::atomic<uint64_t>>()](const Pattern& pattern,
                                                                std::string_view name) {
    const uint64_t number = ++*warnings;
    if (number > kMaxWarnings) return;
    sys::log("the pattern '{}' takes too long on {}, which counts as no match{}", pattern.text(),
             name, number == kMaxWarnings ? " (further ones are not named)" : "");
  };
}

void complete_watch_options(Settings& settings) {
  const DeliveryOptions& delivery = settings.config.delivery;
  WatchOptions& watch = settings.config.watch;
  if (settings.max_depth) settings.rules.max_depth = *settings.max_depth;
  watch.filter = std::make_shared<Filter>(settings.rules, warn_of_runaways());
  watch.own_files = own_files(delivery);
  if (!settings.events.empty()) watch.events = settings.events;
  watch.keeps_state = delivery.keeps_state();
  watch.sort_by_nanoseconds = delivery.records.nanoseconds;
}

void complete_delivery_options(const CommandLine& line, Settings& settings) {
  const WatchOptions& watch = settings.config.watch;
  DeliveryOptions& delivery = settings.config.delivery;
  const bool has_both_groups = watch.events.overlaps(kAdded) && watch.events.overlaps(kRemoved);
  delivery.records.format = settings.format.value_or(has_both_groups ? "%e %p" : "%p");
  const Format trial(delivery.records.format);
  delivery.scan_only = watch.scan_only;
  if (delivery.exec_timeout == 0s) delivery.exec_timeout.reset();
  if (!delivery.exec_batch.empty()) {
    delivery.prints_records = has_any(line, {"--output"});
  } else if (!delivery.exec.empty() && delivery.output_dir.empty()) {
    delivery.prints_records =
        has_any(line, {"--output", "--format", "--json", "--csv", "--null", "--no-newline"});
  }
  if (settings.quietness > 1 && delivery.output_file.empty()) {
    delivery.prints_records = delivery.prints_markers = false;
  }
}

}  // namespace

Task read_arguments(const std::vector<std::string>& arguments) {
  Settings settings;
  const std::vector<OptionGroup> table = option_table(settings);
  const CommandLine line = parse_command_line(table, arguments);
  if (has_any(line, {"--help"})) return help_text(table);
  if (has_any(line, {"--version"})) return PROGRAM_NAME " " PROGRAM_VERSION "\n";

  Config& config = settings.config;
  config.paths = gather_paths(line, settings);
  config.quiet = settings.quietness > 0;
  if (config.timeout == 0s) config.timeout.reset();
  if (settings.send) return to_send(line, config, *settings.send);

  config.catch_up = config.catch_up || config.delivery.keeps_state();
  complete_watch_options(settings);
  complete_delivery_options(line, settings);
  check_combinations(line, config);
  check_delivery(config.delivery);
  warn_of_idle_options(line, settings);
  return std::move(config);
}

}  // namespace dirwatch
