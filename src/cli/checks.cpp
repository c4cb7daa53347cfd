#include "cli/checks.h"

#include <glob.h>

#include <algorithm>

#include "deliver/records/format.h"
#include "sys/error.h"
#include "sys/fd.h"

namespace dirwatch {
namespace {

using Names = CommandLine::Names;

[[noreturn]] void throw_conflict(std::string_view one, std::string_view other) {
  throw sys::Error("{} and {} cannot be used together", one, other);
}

void refuse_together(const CommandLine& line, std::string_view name, Names others) {
  for (const std::string_view other : others) {
    if (line.has(name) && line.has(other)) throw_conflict(name, other);
  }
}

/// `why` follows the option's name in the message.
void refuse(const CommandLine& line, Names names, std::string_view why) {
  for (const std::string_view name : names) {
    if (line.has(name)) throw sys::Error("{} {}", name, why);
  }
}

void refuse_all_but(const CommandLine& line, std::string_view mode, Names allowed,
                    Names also = {}) {
  for (const auto& [name, values] : line.given) {
    if (std::ranges::count(allowed, name) + std::ranges::count(also, name) == 0)
      throw_conflict(mode, name);
  }
}

void require_one_of(const CommandLine& line, std::string_view name, Names needed) {
  if (line.has(name) && !line.has_any(needed)) {
    throw sys::Error("{} needs {}", name, sys::one_of(needed));
  }
}

/// Whoever asks for two conditions must not be told that both hold when only the last does.
void refuse_second_value(const CommandLine& line, std::string_view name) {
  const std::span<const std::string> values = line.values(name);
  if (std::ranges::adjacent_find(values, std::not_equal_to()) == values.end()) return;
  throw sys::Error("{} can be given only once; for two waits, run dirwatch twice", name);
}

void check_paths(const CommandLine& line, const Config& config) {
  if (line.has("--control") && config.control_socket.empty()) {
    throw sys::Error("--control: a path cannot be empty");
  }
  if (!config.paths.empty() || (line.has("--control") && !line.has("--until"))) return;
  if (line.has("--fromfile")) throw sys::Error("no PATH to watch: --fromfile names none");
  throw sys::Error("no PATH to watch{}; see {} --help",
                   line.has_any({"--exec", "--exec-batch"})
                       ? " (a command takes the rest of the line, so put PATHs before it)"
                       : "",
                   PROGRAM_NAME);
}

void check_watching(const CommandLine& line, const Config& config) {
  refuse_together(line, "--scan-only", {"--stopped"});
  require_one_of(line, "--max-wait", {"--control"});
  refuse_together(line, "--dry-run", {"--control", "--stopped"});
  refuse_together(line, "--folders", {"--output-dir", "--dirs"});
  refuse_together(line, "--compare", {"--new-only"});
  refuse_together(line, "--pid", {"--scan-only", "--dry-run"});
  if (config.watch.scan_only &&
      ((!config.initial_scan && !config.delivery.keeps_state()) || config.watch.skips_old_lines)) {
    throw sys::Error("{} with --no-initial-scan has nothing to report{}",
                     line.has("--dry-run") ? "--dry-run" : "--scan-only",
                     config.watch.skips_old_lines ? "" : " without --state");
  }
  if (line.has("--folders") && !config.watch.filter->reaches(2)) {
    throw_conflict("--folders", "--max-depth 1");
  }
  const StatFilter& filter = config.watch.stat_filter;
  if (filter.min_age && filter.max_age && *filter.min_age >= *filter.max_age) {
    throw sys::Error("--min-age must be less than --max-age");
  }
}

void check_events(const CommandLine& line, const Config& config) {
  const EventSet events = config.watch.events;
  if (line.has("--new-only") && events.goes_by_novelty()) {
    throw_conflict("--new-only", "-e new, changed or renamed");
  }
  if (events.has(EventKind::Modify)) {
    refuse(line,
           {"--move-done", "--move-failed", "--delete-done", "--output-dir", "--with", "--without",
            "--folders", "--min-age"},
           "is for finished files, so it cannot be used with -e modify or -e all");
    if (config.watch.scan_only && !events.overlaps(kAdded) && !events.overlaps(kRemoved) &&
        !events.has(EventKind::Attrib) && !config.delivery.keeps_state()) {
      throw sys::Error("-e modify has nothing to report in a single scan without --state");
    }
  }
  if (events.overlaps(kAdded)) return;
  if (config.awaits_news()) {
    throw sys::Error("--until ready waits for an added file here, which -e does not select");
  }
  refuse(line, {"--compare", "--with", "--without", "--folders", "--delete-done"},
         "is for added files, which -e does not select");
}

/// No file has the name '*.lock', so waiting for it to go would succeed while the locks are there.
void refuse_glob_as_gone(const std::string& path) {
  if (path.find_first_of("*?") == std::string::npos ||
      sys::stat_path(path, sys::Follow::No).error == 0) {
    return;
  }
  glob_t matches{};
  const bool has_matches = ::glob(path.c_str(), GLOB_NOSORT, nullptr, &matches) == 0;
  ::globfree(&matches);
  if (!has_matches) return;
  throw sys::Error(
      "--until gone takes '{}' as a name, not as a glob; use --until empty -g GLOB DIR", path);
}

void check_until(const CommandLine& line, const WatchOptions& watch) {
  require_one_of(line, "--unless", {"--until", "--count"});
  if (!watch.until) return;
  refuse_together(line, "--until", {"--count", "--idle"});
  if (watch.sync_interval == 0s) throw_conflict("--until", "--sync-interval 0");
  if (watch.until == Until::Gone) std::ranges::for_each(line.operands, refuse_glob_as_gone);
  const Names of_any_wait = {"--until",         "--timeout",    "--duration",      "--pid",
                             "--scan-only",     "--quiet",      "--verbose",       "--fromfile",
                             "--must-exist",    "--init-delay", "--sync-interval", "--poll",
                             "--poll-interval", "--ready-fd",   "--control",       "--stopped",
                             "--monitor",       "--unless"};
  if (watch.until == Until::Line) {
    // It selects files by name, and prints lines in place of records.
    refuse_all_but(
        line, "--until line=", of_any_wait,
        {"--recursive",    "--max-depth", "--follow",      "--glob",        "--pattern",
         "--include",      "--exclude",   "--exclude-dir", "--ignore-case", "--ignore-temp",
         "--gitignore",    "--newer",     "--min-size",    "--max-age",     "--no-initial-scan",
         "--initial-scan", "--no-lease",  "--output",      "--null",        "--no-newline",
         "--drain-timeout"});
  } else if (!watch.looks_at_files()) {
    // These look only at the PATHs themselves, and have no records.
    refuse_all_but(line, "--until " + sys::lower_case(sys::trimmed(line.values("--until").back())),
                   of_any_wait);
  }
}

void check_top(const CommandLine& line) {
  if (!line.has("--top")) return;
  refuse_all_but(line, "--top",
                 {"--top", "--who", "--json", "--duration", "--idle", "--scan-only", "--state",
                  "--quiet", "--verbose", "--must-exist", "--ready-fd", "--poll", "--poll-interval",
                  "--sync-interval", "--no-initial-scan"},
                 {"--recursive", "--max-depth", "--follow", "--glob", "--pattern", "--include",
                  "--exclude", "--exclude-dir", "--ignore-case", "--ignore-temp", "--gitignore",
                  "--min-size", "--max-age", "--newer", "--fromfile"});
  if (line.has("--scan-only") && !line.has("--state")) {
    throw sys::Error(
        "--top with --scan-only needs --state, which keeps the sizes for the next run");
  }
}

void check_who(const CommandLine& line, const Config& config) {
  const RecordOptions& records = config.delivery.records;
  if (!records.shows_authors) return;
  if (line.has("--scan-only") || config.watch.poll == PollMode::Always) {
    throw sys::Error("{} has no process to name with {}",
                     line.has("--who") ? "--who" : "%i, %C or %u",
                     line.has("--scan-only") ? "--scan-only" : "--poll always");
  }
  if (records.style != RecordStyle::Long && records.style != RecordStyle::Json &&
      !Format(records.format).has_author() && !line.has_any({"--exec", "--top"})) {
    throw sys::Error("--who shows only with -l, --json, -x, or %i, %C or %u in --format");
  }
}

void check_output(const CommandLine& line, const Config& config) {
  const DeliveryOptions& delivery = config.delivery;
  refuse_together(line, "--long", {"--format", "--json", "--csv", "--null", "--no-newline"});
  refuse_together(line, "--format", {"--json", "--csv"});
  refuse_together(line, "--json", {"--csv"});
  refuse_together(line, "--null", {"--no-newline"});
  if (line.has("--long") && !delivery.prints_records && delivery.exec_batch.empty()) {
    throw_conflict("--long", "-qq");
  }
  if (config.ready_fd && !sys::is_writable(*config.ready_fd)) {
    throw sys::Error("--ready-fd: descriptor {} is not open for writing", *config.ready_fd);
  }
  if (config.ready_fd == STDOUT_FILENO && delivery.prints_records && delivery.output_file.empty()) {
    throw sys::Error("--ready-fd: closing stdout would lose the events; use -o or another number");
  }
  if (delivery.keeps_state() && !delivery.output_file.empty() &&
      sys::real_path(delivery.state_file) == sys::real_path(delivery.output_file)) {
    throw sys::Error("--state and --output must be different files");
  }
}

void check_restart(const CommandLine& line, const DeliveryOptions& delivery) {
  if (delivery.exec_batch.empty()) throw sys::Error("--restart needs -X CMD");
  const char* mode = line.has("--restart") ? "--restart" : "--dev -X";
  for (const char* name :
       {"--state", "--move-done", "--move-failed", "--delete-done", "--scan-only", "--dry-run",
        "--retries", "--retry-on", "--exec-timeout"}) {
    if (line.has(name)) throw_conflict(mode, name);
  }
  // The last event would end the run before its command had started.
  if (delivery.edit_loop.lets_finish && line.has("--count")) throw_conflict(mode, "--count");
  if (!line.has("--output")) {
    refuse(line, {"--long", "--format", "--json", "--csv", "--null", "--no-newline"},
           sys::formatted("needs -o with {}, whose command gets no records", mode));
  }
  // A program that is missing is waited for, but no wait would mend these.
  const std::string& program = delivery.exec_batch.front();
  const bool is_path = program.find('/') != std::string::npos;
  if (is_path ? sys::stat_path(program, sys::Follow::Yes).error == 0
              : program.find(' ') != std::string::npos) {
    sys::find_program(program);
  }
}

void check_commands(const CommandLine& line, const DeliveryOptions& delivery) {
  refuse_together(line, "--exec-batch", {"--exec", "--output-dir", "--jobs"});
  require_one_of(line, "--retry-on", {"--exec", "--exec-batch"});
  if (!delivery.exec_batch.empty() && delivery.batches.count > BatchOptions::kLargestForCommand) {
    throw sys::Error("--batch-count: the limit with -X is {}", BatchOptions::kLargestForCommand);
  }
  require_one_of(line, "--debounce", {"--exec-batch"});
  refuse_together(line, "--debounce", {"--batch-count", "--batch-duration"});
  if (delivery.debounce > 24h) throw sys::Error("--debounce: the limit is 1d");
  if (delivery.restart) return check_restart(line, delivery);
  require_one_of(line, "--stop-signal", {"--restart", "--exec-timeout"});
  require_one_of(line, "--stop-timeout", {"--restart", "--exec-timeout"});
}

void check_name(std::string_view option, const std::optional<std::string>& name,
                std::string_view directory) {
  if (!name) return;
  const std::vector<std::string_view> parts = sys::split_path(*name);
  if (parts.empty() || name->starts_with('/') || std::ranges::count(parts, "..") > 0) {
    throw sys::Error("{}: '{}' is not a name inside {}", option, *name, directory);
  }
}

void check_files(const CommandLine& line, const Config& config) {
  const DeliveryOptions& delivery = config.delivery;
  if (!line.has_any({"--exec", "--exec-batch", "--output-dir"})) {
    if (delivery.moves_files()) {
      throw sys::Error(
          "a move follows -x, -X or --output-dir; to do nothing but move, add -x true");
    }
    refuse(line, {"--delete-done"},
           "follows -x, -X or --output-dir; to do nothing but delete, add -x true");
  }
  refuse_together(line, "--delete-done", {"--move-done"});
  refuse_together(line, "--follow", {"--move-done", "--move-failed", "--delete-done"});
  require_one_of(line, "--shared", {"--move-done", "--delete-done"});
  require_one_of(line, "--prune", {"--move-done", "--move-failed", "--delete-done"});
  require_one_of(line, "--prune", {"--recursive", "--max-depth"});
  require_one_of(line, "--move-name", {"--move-done", "--move-failed"});
  require_one_of(line, "--output-name", {"--output-dir"});
  check_name("--move-name", delivery.move_name,
             line.has("--move-done") ? "--move-done" : "--move-failed");
  check_name("--output-name", delivery.output_name, "--output-dir");
}

}  // namespace

void check_send(const CommandLine& line, const Config& config, Verb verb) {
  refuse_all_but(line, "--send",
                 {"--send", "--control", "--json", "--quiet", "--timeout", "--fromfile"});
  if (config.control_socket.empty()) throw sys::Error("--send needs --control SOCKET");
  if (verb == Verb::Retry && line.has("--fromfile") && config.paths.empty()) {
    throw sys::Error("no PATH to retry: --fromfile names none");
  }
  if (config.paths.empty() ? needs_path(verb) : !takes_path(verb)) {
    throw sys::Error(
        "--send: add, remove and forget need a PATH, retry may have some, and the other commands "
        "take none");
  }
}

void check_list(const CommandLine& line) {
  refuse_all_but(line, "--list", {"--list", "--state", "--json", "--quiet"});
  require_one_of(line, "--list", {"--state"});
  if (!line.operands.empty()) throw sys::Error("--list takes no PATH");
}

void check_run(const CommandLine& line, const Config& config) {
  for (const char* name : {"--until", "--pid", "--newer"}) refuse_second_value(line, name);
  check_top(line);
  check_until(line, config.watch);
  check_commands(line, config.delivery);
  check_watching(line, config);
  check_events(line, config);
  check_output(line, config);
  check_who(line, config);
  check_paths(line, config);
  check_files(line, config);
}

}  // namespace dirwatch
