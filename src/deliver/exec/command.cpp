#include "deliver/exec/command.h"

#include <algorithm>
#include <array>

#include "sys/calendar.h"
#include "sys/error.h"

namespace dirwatch::deliver {
namespace {

bool is_shell(std::string_view word) {
  constexpr auto kShells =
      std::to_array<std::string_view>({"sh", "bash", "dash", "zsh", "ksh", "ash", "mksh"});
  return std::ranges::count(kShells, sys::base_name(word)) > 0;
}

/// Which word is the script of the shell at `shell`, if that has -c among its options.
std::optional<size_t> script_of(const std::vector<std::string>& words, size_t shell) {
  bool has_script = false;
  size_t at = shell + 1;
  for (; at < words.size() && (words[at].starts_with('-') || words[at].starts_with('+')); ++at) {
    const std::string& option = words[at];
    if (option == "--rcfile" || option == "--init-file") ++at;
    if (option.starts_with("--")) continue;
    has_script = has_script || option.find('c') != std::string::npos;
    if (option.find_first_of("oO") != std::string::npos) ++at;  // As in -o pipefail.
  }
  return has_script && at < words.size() ? std::optional(at) : std::nullopt;
}

/// A program may depend on the file. But 'wc -l {}' is a whole line, in quotes by mistake.
void refuse_whole_line(const Template& program, const std::string& typed) {
  const std::string& head = program.head();
  const size_t blank = head.find_first_of(" \t");
  if (!program.has_placeholders() || blank == std::string::npos) return;
  const std::string directory(sys::directory_prefix(head));
  if (blank < directory.size() && sys::stat_path(directory, sys::Follow::Yes).error == 0) return;
  throw sys::Error(
      "command not found: '{}' (there is no shell: give each word by itself, or use sh -c)", typed);
}

}  // namespace

Command::Command(const std::vector<std::string>& words, bool takes_path)
    : words_(words.begin(), words.end()) {
  bool ends_with_script = false;
  // The shell may come after a wrapper, such as env or timeout.
  for (size_t at = 0; at < words.size(); ++at) {
    const std::optional<size_t> script = is_shell(words[at]) ? script_of(words, at) : std::nullopt;
    if (!script) continue;
    if (words_[*script].has_placeholders()) {
      throw sys::Error(
          "a placeholder in a shell script would run file names as code; "
          "write {} -c '... \"$1\"' _ {{}}",
          words[at]);
    }
    ends_with_script = *script + 1 == words.size();
  }
  if (!words_.front().has_placeholders()) program_ = sys::find_program(words.front());
  refuse_whole_line(words_.front(), words.front());
  if (takes_path && std::ranges::none_of(words_, &Template::has_placeholders)) {
    if (ends_with_script) words_.emplace_back(PROGRAM_NAME);  // The script's $0.
    words_.emplace_back("{}");
  }
}

sys::Launch Command::launch_for(const Change& event, std::string_view label, uint64_t attempt,
                                const RecordOptions& records) const {
  sys::Launch launch{.variables = run_variables(label, attempt)};
  for (const Template& word : words_) {
    std::string& argument = launch.arguments.emplace_back(word.expand(event));
    if (argument.starts_with('-') && word.head().empty()) argument.insert(0, "./");
  }
  launch.program = program_.value_or(launch.arguments.front());
  const auto set = [&](std::string_view name, const auto& value) {
    launch.variables.push_back(sys::formatted("DIRWATCH_{}={}", name, value));
  };
  set("EVENT", name_of(event.kind));
  set("CHANGE", name_of(event.reported_novelty()));
  set("FROM", event.from);
  set("PATH", event.path);
  set("NAME", event.name());
  set("DIR", event.directory());
  set("SIZE", event.stamp.size_or_zero());
  set("MTIME", sys::epoch_time(event.stamp.mtime, records.nanoseconds));
  if (records.shows_authors) {
    set("PID", event.author ? std::to_string(event.author->pid) : "-");
    set("PROCESS", event.author ? event.author->name.value_or("-") : "-");
  }
  return launch;
}

std::string shown(const std::vector<std::string>& words) {
  std::string line;
  for (const std::string& word : words) line += (line.empty() ? "" : " ") + sys::shell_quoted(word);
  return line;
}

std::vector<std::string> run_variables(std::string_view label, uint64_t attempt) {
  return {sys::formatted("DIRWATCH_BATCH={}", label),
          sys::formatted("DIRWATCH_ATTEMPT={}", attempt)};
}

}  // namespace dirwatch::deliver
