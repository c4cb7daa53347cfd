#include "cli/checks.h"

#include <glob.h>

#include <algorithm>

#include "deliver/records/format.h"
#include "sys/error.h"
#include "sys/fd.h"

namespace dirwatch {
namespace {

using Names = CommandLine::Names;

const Names kChoosingFiles = {"--recursive",   "--max-depth",   "--follow",    "--glob",
                              "--pattern",     "--include",     "--exclude",   "--exclude-dir",
                              "--ignore-case", "--ignore-temp", "--gitignore", "--min-size",
                              "--max-age",     "--newer",       "--fromfile"};
const Names kOfAnyWait = {
    "--until",         "--timeout",  "--duration",   "--pid",        "--scan-only",     "--quiet",
    "--verbose",       "--fromfile", "--must-exist", "--init-delay", "--sync-interval", "--poll",
    "--poll-interval", "--ready-fd", "--control",    "--stopped",    "--monitor",       "--unless"};

template <typename... Args>
void refuse_if(bool is_so, fmt::format_string<Args...> message, Args&&... args) {
  if (is_so) throw sys::Error(message, std::forward<Args>(args)...);
}

void conflict_if(bool is_so, std::string_view one, std::string_view other) {
  refuse_if(is_so, "{} and {} cannot be used together", one, other);
}

void refuse_together(const CommandLine& line, std::string_view name, Names others) {
  for (const auto other : others) conflict_if(line.has(name) && line.has(other), name, other);
}

/// `why` follows the option's name in the message.
void refuse(const CommandLine& line, Names names, std::string_view why) {
  for (const std::string_view name : names) refuse_if(line.has(name), "{} {}", name, why);
}

void refuse_all_but(const CommandLine& line, std::string_view mode,
                    std::initializer_list<Names> allowed) {
  for (const auto& given : line.given) {
    const auto lacks_it = [&](Names names) { return std::ranges::count(names, given.first) == 0; };
    conflict_if(std::ranges::all_of(allowed, lacks_it), mode, given.first);
  }
}

void require_one_of(const CommandLine& line, std::string_view name, Names needed) {
  if (line.has(name)) refuse_if(!line.has_any(needed), "{} needs {}", name, sys::one_of(needed));
}

void check_paths(const CommandLine& line, const Config& config) {
  refuse_if(line.has("--control") && config.control_socket.empty(),
            "--control: a path cannot be empty");
  if (!config.paths.empty() || (line.has("--control") && !line.has("--until"))) return;
  refuse_if(line.has("--fromfile"), "no PATH to watch: --fromfile names none");
  const char* cause = " (a command takes the rest of the line, so put PATHs before it)";
  throw sys::Error("no PATH to watch{}; see {} --help",
                   line.has_any({"--exec", "--exec-batch"}) ? cause : "", PROGRAM_NAME);
}

void check_watching(const CommandLine& line, const Config& config) {
  const WatchOptions& watch = config.watch;
  refuse_together(line, "--scan-only", {"--stopped"});
  require_one_of(line, "--max-wait", {"--control"});
  refuse_together(line, "--dry-run", {"--control", "--stopped"});
  refuse_together(line, "--folders", {"--output-dir", "--dirs"});
  refuse_together(line, "--compare", {"--new-only"});
  refuse_together(line, "--pid", {"--scan-only", "--dry-run"});
  if (watch.skips_old_lines || (!config.initial_scan && !config.delivery.keeps_state())) {
    const std::string why = "with --no-initial-scan has nothing to report";
    refuse(line, {"--dry-run", "--scan-only"},
           why + (watch.skips_old_lines ? "" : " without --state"));
  }
  conflict_if(line.has("--folders") && !watch.filter->reaches(2), "--folders", "--max-depth 1");
  const StatFilter& ages = watch.stat_filter;
  refuse_if(ages.max_age && ages.min_age >= ages.max_age, "--min-age must be less than --max-age");
}

void check_events(const CommandLine& line, const Config& config) {
  const EventSet events = config.watch.events;
  conflict_if(line.has("--new-only") && events.goes_by_novelty(), "--new-only",
              "-e new, changed or renamed");
  if (events.has(EventKind::Modify)) {
    refuse(line,
           {"--move-done", "--move-failed", "--delete-done", "--output-dir", "--with", "--without",
            "--folders", "--min-age"},
           "is for finished files, so it cannot be used with -e modify or -e all");
  }
  if (events.overlaps(kAdded)) return;
  const bool only_writes = !events.overlaps(kRemoved) && !events.has(EventKind::Attrib);
  refuse_if(only_writes && config.watch.scan_only && !config.delivery.keeps_state(),
            "-e modify has nothing to report in a single scan without --state");
  refuse_if(config.awaits_news(),
            "--until ready waits for an added file here, which -e does not select");
  refuse(line, {"--compare", "--with", "--without", "--folders", "--delete-done"},
         "is for added files, which -e does not select");
}

/// No file has the name '*.lock', so waiting for it to go would succeed while the locks are there.
void refuse_glob_as_gone(const std::string& path) {
  if (path.find_first_of("*?") == std::string::npos) return;
  glob_t matches{};
  const bool has_matches = ::glob(path.c_str(), GLOB_NOSORT, nullptr, &matches) == 0;
  ::globfree(&matches);
  refuse_if(has_matches && sys::stat_path(path, sys::Follow::No).error != 0,
            "--until gone takes '{}' as a name, not as a glob; use --until empty -g GLOB DIR",
            path);
}

void check_until(const CommandLine& line, const WatchOptions& watch) {
  require_one_of(line, "--unless", {"--until", "--count"});
  if (!watch.until) return;
  refuse_together(line, "--until", {"--count", "--idle"});
  conflict_if(watch.sync_interval == 0s, "--until", "--sync-interval 0");
  if (watch.until == Until::Gone) std::ranges::for_each(line.operands, refuse_glob_as_gone);
  if (watch.until == Until::Line) {
    // It selects files by name, and prints lines in place of records.
    const Names of_lines = {"--no-initial-scan", "--initial-scan", "--no-lease",
                            "--output",          "--null",         "--no-newline",
                            "--drain-timeout"};
    refuse_all_but(line, "--until line=", {kOfAnyWait, kChoosingFiles, of_lines});
  } else if (!watch.looks_at_files()) {
    // These look only at the PATHs themselves, and have no records.
    const std::string condition = sys::lower_case(sys::trimmed(line.values("--until").back()));
    refuse_all_but(line, "--until " + condition, {kOfAnyWait});
  }
}

void check_top(const CommandLine& line) {
  const Names of_top = {"--top",           "--who",           "--json",           "--duration",
                        "--idle",          "--scan-only",     "--state",          "--quiet",
                        "--verbose",       "--must-exist",    "--ready-fd",       "--poll",
                        "--poll-interval", "--sync-interval", "--no-initial-scan"};
  refuse_all_but(line, "--top", {kChoosingFiles, of_top});
  refuse_if(line.has("--scan-only") && !line.has("--state"),
            "--top with --scan-only needs --state, which keeps the sizes for the next run");
}

void check_who(const CommandLine& line, const Config& config) {
  const RecordOptions& records = config.delivery.records;
  refuse_if(line.has("--scan-only") || config.watch.poll == PollMode::Always,
            "{} has no process to name with {}", line.has("--who") ? "--who" : "%i, %C or %u",
            line.has("--scan-only") ? "--scan-only" : "--poll always");
  refuse_if(records.style != RecordStyle::Long && !Format(records.format).has_author() &&
                !line.has_any({"--json", "--exec", "--top"}),
            "--who shows only with -l, --json, -x, or %i, %C or %u in --format");
}

void check_output(const CommandLine& line, const Config& config) {
  const DeliveryOptions& delivery = config.delivery;
  const std::string& file = delivery.output_file;
  refuse_together(line, "--long", {"--format", "--json", "--csv", "--null", "--no-newline"});
  refuse_together(line, "--format", {"--json", "--csv"});
  refuse_together(line, "--json", {"--csv"});
  refuse_together(line, "--null", {"--no-newline"});
  conflict_if(line.has("--long") && !delivery.prints_records && delivery.exec_batch.empty(),
              "--long", "-qq");
  if (const std::optional<int> fd = config.ready_fd) {
    refuse_if(!sys::is_writable(*fd), "--ready-fd: descriptor {} is not open for writing", *fd);
    refuse_if(fd == STDOUT_FILENO && delivery.prints_records && file.empty(),
              "--ready-fd: closing stdout would lose the events; use -o or another number");
  }
  if (!delivery.keeps_state() || file.empty()) return;
  refuse_if(sys::real_path(delivery.state_file) == sys::real_path(file),
            "--state and --output must be different files");
}

void check_restart(const CommandLine& line, const DeliveryOptions& delivery) {
  refuse_if(delivery.exec_batch.empty(), "--restart needs -X CMD");
  const std::string mode = line.has("--restart") ? "--restart" : "--dev -X";
  for (const char* name :
       {"--state", "--move-done", "--move-failed", "--delete-done", "--scan-only", "--dry-run",
        "--retries", "--retry-on", "--exec-timeout"}) {
    conflict_if(line.has(name), mode, name);
  }
  // The last event would end the run before its command had started.
  conflict_if(!line.has("--restart") && line.has("--count"), mode, "--count");
  if (!line.has("--output")) {
    refuse(line, kRecordStyles, "needs -o with " + mode + ", whose command gets no records");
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
  refuse_if(line.has("--exec-batch") && delivery.batches.count > BatchOptions::kLargestForCommand,
            "--batch-count: the limit with -X is {}", BatchOptions::kLargestForCommand);
  require_one_of(line, "--debounce", {"--exec-batch"});
  refuse_together(line, "--debounce", {"--batch-count", "--batch-duration"});
  refuse_if(delivery.debounce > 24h, "--debounce: the limit is 1d");
  if (delivery.restart) return check_restart(line, delivery);
  require_one_of(line, "--stop-signal", {"--restart", "--exec-timeout"});
  require_one_of(line, "--stop-timeout", {"--restart", "--exec-timeout"});
}

void check_name(const CommandLine& line, std::string_view option, std::string_view directory) {
  if (!line.has(option)) return;
  const std::string& name = line.values(option).back();
  const std::vector<std::string_view> parts = sys::split_path(name);
  refuse_if(parts.empty() || name.starts_with('/') || std::ranges::count(parts, "..") > 0,
            "{}: '{}' is not a name inside {}", option, name, directory);
}

void check_files(const CommandLine& line) {
  if (!line.has_any({"--exec", "--exec-batch", "--output-dir"})) {
    refuse_if(line.has_any({"--move-done", "--move-failed"}),
              "a move follows -x, -X or --output-dir; to do nothing but move, add -x true");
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
  check_name(line, "--move-name", line.has("--move-done") ? "--move-done" : "--move-failed");
  check_name(line, "--output-name", "--output-dir");
}

}  // namespace

void check_send(const CommandLine& line, const Config& config, Verb verb) {
  const Names of_send = {"--send", "--control", "--json", "--quiet", "--timeout", "--fromfile"};
  refuse_all_but(line, "--send", {of_send});
  refuse_if(config.control_socket.empty(), "--send needs --control SOCKET");
  refuse_if(verb == Verb::Retry && line.has("--fromfile") && config.paths.empty(),
            "no PATH to retry: --fromfile names none");
  refuse_if(config.paths.empty() ? needs_path(verb) : !takes_path(verb),
            "--send: add, remove and forget need a PATH, retry may have some, and the other "
            "commands take none");
}

void check_list(const CommandLine& line) {
  refuse_all_but(line, "--list", {Names{"--list", "--state", "--json", "--quiet"}});
  require_one_of(line, "--list", {"--state"});
  refuse_if(!line.operands.empty(), "--list takes no PATH");
}

void check_run(const CommandLine& line, const Config& config) {
  // Whoever asks for two conditions must not be told that both hold when only the last does.
  for (const char* name : {"--until", "--pid", "--newer"}) {
    const std::span<const std::string> values = line.values(name);
    refuse_if(std::ranges::adjacent_find(values, std::not_equal_to()) != values.end(),
              "{} can be given only once; for two waits, run dirwatch twice", name);
  }
  if (line.has("--top")) check_top(line);
  check_until(line, config.watch);
  check_commands(line, config.delivery);
  check_watching(line, config);
  check_events(line, config);
  check_output(line, config);
  if (config.delivery.records.shows_authors) check_who(line, config);
  check_paths(line, config);
  check_files(line);
}

}  // namespace dirwatch
