#include "cli/checks.h"

#include <algorithm>

#include "deliver/records/format.h"
#include "sys/error.h"
#include "sys/fd.h"
#include "sys/log.h"

namespace dirwatch {
namespace {

using Names = CommandLine::Names;

void refuse_together(const CommandLine& line, std::string_view name, Names others) {
  for (const std::string_view other : others) {
    if (line.has_any({name}) && line.has_any({other})) {
      throw sys::Error("{} and {} cannot be used together", name, other);
    }
  }
}

void warn_without(const CommandLine& line, Names names, Names needed) {
  for (const std::string_view name : names) {
    if (line.has_any({name}) && !line.has_any(needed)) {
      sys::log("{} has no effect without {}", name, sys::one_of(needed));
    }
  }
}

void check_combinations(const CommandLine& line, const Config& config) {
  refuse_together(line, "--format", {"--json", "--csv"});
  refuse_together(line, "--json", {"--csv"});
  refuse_together(line, "--null", {"--no-newline"});
  refuse_together(line, "--exec-batch", {"--exec", "--output-dir", "--jobs"});
  refuse_together(line, "--scan-only", {"--stopped"});
  if (line.has_any({"--control"}) && config.control_socket.empty()) {
    throw sys::Error("--control: a path cannot be empty");
  }
  if (config.paths.empty() && config.control_socket.empty()) {
    if (line.has_any({"--fromfile"})) throw sys::Error("no PATH to watch: --fromfile names none");
    throw sys::Error("no PATH to watch{}; see {} --help",
                     line.has_any({"--exec", "--exec-batch"})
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

/// People write the path as they would for the shell.
void warn_of_whole_path(const std::string& glob, const std::vector<std::string>& paths) {
  if (sys::split_path(glob).size() < 2) return;
  const std::string whole = sys::absolute_path(glob);
  for (const std::string& path : paths) {
    const std::string prefix = sys::join(path, "");
    if (!whole.starts_with(prefix)) continue;
    const std::string below = whole.substr(prefix.size());
    if (sys::split_path(below) == sys::split_path(glob)) continue;
    sys::log("the glob '{}' is matched below the PATH; you may mean '/{}'", glob, below);
    return;
  }
}

void warn_of_idle_options(const CommandLine& line, const Settings& settings, const Format& format) {
  const Config& config = settings.config;
  const WatchOptions& watch = config.watch;
  if (line.has_any({"--timefmt"}) && !format.has('T') && !format.has('M')) {
    sys::log("--timefmt has no effect without %T or %M in --format");
  }
  if (line.has_any({"--poll-interval"}) && watch.poll == PollMode::Never && !watch.scan_only) {
    sys::log("--poll-interval has no effect with --poll never");
  }
  for (const std::string& glob : settings.rules.globs) {
    if (!watch.filter->reaches(2) && sys::split_path(glob).size() > 1 && !glob.starts_with("**")) {
      sys::log("the glob '{}' matches nothing in sub-directories without --recursive", glob);
    } else {
      warn_of_whole_path(glob, config.paths);
    }
  }
  for (const std::string& glob : settings.rules.excluded_directories) {
    warn_of_whole_path(glob, config.paths);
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

}  // namespace

void check_send(const CommandLine& line, const Config& config, Verb verb) {
  const Names allowed{"--send", "--control", "--json", "--quiet", "--timeout", "--fromfile"};
  for (const std::string& name : line.given) {
    if (std::ranges::count(allowed, name) == 0) refuse_together(line, "--send", {name});
  }
  if (config.control_socket.empty()) throw sys::Error("--send needs --control SOCKET");
  if (takes_path(verb) == config.paths.empty()) {
    throw sys::Error("--send: add and remove need a PATH, and the other commands take none");
  }
}

void check_run(const CommandLine& line, const Settings& settings) {
  const Format format(settings.config.delivery.records.format);
  check_combinations(line, settings.config);
  check_delivery(settings.config.delivery);
  warn_of_idle_options(line, settings, format);
}

}  // namespace dirwatch
