#include "cli/arguments.h"

#include <unistd.h>

#include <atomic>

#include "cli/checks.h"
#include "cli/options.h"
#include "cli/path_list.h"
#include "cli/values.h"
#include "model/own_names.h"
#include "sys/log.h"

namespace dirwatch {
namespace {

std::vector<std::string> gather_paths(const CommandLine& line, const Settings& settings) {
  std::vector<std::string> paths;
  std::set<std::string> seen;
  const auto add = [&](const std::vector<std::string>& typed) {
    for (const std::string& text : typed) {
      const auto [path, is_new] = seen.insert(sys::parse_path(text));
      if (is_new) paths.push_back(*path);
    }
  };
  add(line.operands);
  for (const std::string& file : settings.path_lists) add(read_path_list(file));
  return paths;
}

SendOptions to_send(const CommandLine& line, const Config& config, Verb verb) {
  check_send(line, config, verb);
  SendOptions options{.socket = config.control_socket,
                      .as_json = line.has_any({"--json"}),
                      .quiet = config.quiet,
                      .timeout = config.timeout};
  for (const std::string& path : config.paths) options.requests.push_back({verb, path});
  if (!takes_path(verb)) options.requests.push_back({verb});
  return options;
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
  delivery.scan_only = watch.scan_only;
  if (delivery.exec_timeout == 0s) delivery.exec_timeout.reset();
  if (!delivery.exec_batch.empty()) {
    delivery.prints_records = line.has_any({"--output"});
  } else if (!delivery.exec.empty() && delivery.output_dir.empty()) {
    delivery.prints_records =
        line.has_any({"--output", "--format", "--json", "--csv", "--null", "--no-newline"});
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
  if (line.has_any({"--help"})) return help_text(table);
  if (line.has_any({"--version"})) return PROGRAM_NAME " " PROGRAM_VERSION "\n";

  Config& config = settings.config;
  config.paths = gather_paths(line, settings);
  config.quiet = settings.quietness > 0;
  if (config.timeout == 0s) config.timeout.reset();
  if (settings.send) return to_send(line, config, *settings.send);

  config.catch_up = config.catch_up || config.delivery.keeps_state();
  complete_watch_options(settings);
  complete_delivery_options(line, settings);
  check_run(line, settings);
  return std::move(config);
}

}  // namespace dirwatch
