#include "cli/hints.h"

#include <unistd.h>

#include <algorithm>

#include "deliver/exec/template.h"
#include "deliver/records/format.h"
#include "sys/log.h"

namespace dirwatch {
namespace {

constexpr size_t kNotFound = std::string_view::npos;

bool exists(const std::string& path) {
  return !sys::is_absent(sys::stat_path(path, sys::Follow::No).error);
}

void hint_at_idle_options(const CommandLine& line, const Config& config) {
  const auto warn_without = [&](CommandLine::Names names, CommandLine::Names needed) {
    for (const std::string_view name : names) {
      if (line.has(name) && !line.has_any(needed)) {
        sys::log("{} has no effect without {}", name, sys::one_of(needed));
      }
    }
  };
  const WatchOptions& watch = config.watch;
  const Format format(config.delivery.records.format);
  if (line.has("--timefmt") && !format.has('T') && !format.has('M') &&
      config.delivery.records.style != RecordStyle::Long) {
    sys::log("--timefmt has no effect without %T or %M in --format");
  }
  if (line.has("--poll-interval") && watch.poll == PollMode::Never && !watch.scan_only) {
    sys::log("--poll-interval has no effect with --poll never");
  }
  if (!watch.events.has(EventKind::Delete) && !line.has_any({"--folders", "--dev"})) {
    warn_without({"--exclude-dir"}, {"--recursive", "--max-depth", "--dirs"});
  }
  warn_without({"--jobs"}, {"--exec", "--output-dir"});
  warn_without({"--retries"}, {"--exec", "--exec-batch", "--output-dir"});
  warn_without({"--exec-timeout"}, {"--exec", "--exec-batch"});
  warn_without({"--batch-label"}, {"--batch-count", "--batch-duration", "--exec-batch"});
  warn_without({"--checkpoint-trigger", "--checkpoint-period", "--max-resets", "--reset-timeout"},
               {"--state"});
  if (line.has("--dirs") && line.has_any({"--settle", "--move-done", "--delete-done"})) {
    sys::log("--dirs neither delays, moves nor deletes a directory; for that, use --folders");
  }
}

void hint_at_glob_in_path(const std::string& path, const WatchOptions& watch) {
  const size_t wildcard = path.find_first_of("*?");
  if (wildcard == kNotFound || exists(path.substr(0, path.find('/', wildcard)))) return;
  const std::string top(sys::directory_prefix(std::string_view(path).substr(0, wildcard)));
  const std::string glob = path.substr(top.size());
  sys::log("the PATH '{}' is taken as a name, not as a glob; you may mean {}{}-g '{}' {}", path,
           watch.until == Until::Gone ? "--until empty " : "",
           glob.find('/') == kNotFound ? "" : "-r ", glob, top.empty() ? "." : top);
}

/// Other watchers take the command with no option before it, as in `--dev make test`.
void hint_at_command_as_path(const std::vector<std::string>& operands) {
  const auto command = std::ranges::find_if(operands, [](const std::string& word) {
    if (!exists(word)) return word.find('/') == kNotFound;
    return sys::stat_path(word, sys::Follow::Yes).type == FileType::File &&
           ::access(word.c_str(), X_OK) == 0;
  });
  if (command == operands.end()) return;
  sys::log("'{0}' is taken as a PATH to watch; to run it on each change, write -X {0}", *command);
}

/// "localhost:8080", "8080" or "http://localhost".
void hint_at_tcp_address(const std::string& path) {
  const bool has_port = path.find_first_not_of("0123456789", path.rfind(':') + 1) == kNotFound;
  if ((!has_port && path.find("://") == kNotFound) || exists(path)) return;
  sys::log(
      "--until listening takes the path of a Unix socket, and no TCP address such as '{}'; wait "
      "for a line in the server's log instead, with --until line=REGEX",
      path);
}

/// People write the path as they would for the shell.
void hint_at_whole_path(const std::string& glob, const std::vector<std::string>& paths) {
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

/// "*.csv,*.txt" as "-g '*.csv' -g '*.txt'". Empty if the glob is no such list.
std::string as_separate_globs(std::string_view glob) {
  constexpr std::string_view kSeparators = ",;| ";
  const size_t end = glob.find_first_of(kSeparators);
  const size_t next = glob.find_first_not_of(kSeparators, end);
  const std::string_view first = glob.substr(0, end);
  if (next == kNotFound || first.find_first_of("{[\\") != kNotFound ||
      first.find('.') == kNotFound || !glob.substr(next).starts_with("*.")) {
    return {};
  }
  const std::string rest = as_separate_globs(glob.substr(next));
  return sys::formatted("-g '{}' {}", first,
                        rest.empty() ? sys::formatted("-g '{}'", glob.substr(next)) : rest);
}

/// `-g *.csv` without quotes reaches dirwatch as `-g a.csv b.csv c.csv`.
bool was_expanded_by_shell(const std::string& glob, const std::vector<std::string>& words) {
  const auto found = std::ranges::adjacent_find(words, [&](const auto& option, const auto& value) {
    const bool is_cluster = option.starts_with('-') && option.ends_with('g') && option[1] != '-';
    return value == glob && (is_cluster || option == "--glob");
  });
  if (words.end() - found < 3 || !exists(glob)) return false;
  return sys::stat_path(found[2], sys::Follow::Yes).type == FileType::File;
}

/// "*.@(a|b)" as "*.{a,b}", and "!(a|b)" as "!{a,b}". One with no extglob stays as it is. Names
/// such as "a (1).pdf" are common, so after * and ? only a bar tells of one.
std::string without_extglob(const std::string& glob) {
  for (size_t open = glob.find('(', 1); open != kNotFound; open = glob.find('(', open + 1)) {
    const size_t close = glob.find(')', open);
    if (close == kNotFound) break;
    const std::string inside = glob.substr(open + 1, close - open - 1);
    const bool has_bar = inside.find('|') != kNotFound;
    const char kind = glob[open - 1];
    if (std::string_view(has_bar ? "@+!*?" : "@+!").find(kind) == kNotFound) continue;
    const std::string list =
        (kind == '*' || kind == '?' ? "," : "") + sys::replaced(inside, '|', ",");
    return (kind == '!' ? "!" : "") + glob.substr(0, open - 1) +
           (has_bar ? '{' + list + '}' : list) + without_extglob(glob.substr(close + 1));
  }
  return glob;
}

/// "*.{a, b}" as "*.{a,b}".
std::string without_blanks_in_braces(std::string_view glob) {
  std::string out;
  int depth = 0;
  for (const char c : glob) {
    depth += c == '{' ? 1 : c == '}' ? -1 : 0;
    if (c != ' ' || depth <= 0 || !out.ends_with(',')) out += c;
  }
  return out;
}

/// Returns whether there was a hint.
bool hint_at_glob_syntax(const std::string& glob) {
  if (const std::string plain = without_extglob(glob); plain != glob) {
    sys::log("the glob '{}' takes its parentheses literally; you may mean '{}'", glob, plain);
  } else if (const std::string tight = without_blanks_in_braces(glob); tight != glob) {
    sys::log("in the glob '{}', a blank after a comma is part of the name; you may mean '{}'", glob,
             tight);
  } else {
    return false;
  }
  return true;
}

/// The path that --include and --exclude see starts with a slash, so '^build' never matches.
void hint_at_anchor(const std::string& regex) {
  if (!regex.starts_with('^')) return;
  const std::string_view first =
      std::string_view(regex).substr(std::min(regex.find_first_not_of("(?:", 1), regex.size()));
  for (const std::string_view may_be_slash : {"/", "\\/", ".*", ".+", "./", "[/", "[^", "!", "="}) {
    if (first.starts_with(may_be_slash)) return;
  }
  std::string meant = regex;
  for (size_t at = 0; (at = meant.find("|^", at)) != std::string::npos; at += 2) {
    if (meant[at + 2] != '/') meant.insert(at + 2, "/");
  }
  meant.insert(1, "/");
  sys::log("'{}' is matched against a path that starts with a slash; you may mean '{}'", regex,
           meant);
}

void hint_at_glob(const std::string& glob, const CommandLine& line, const Config& config) {
  if (hint_at_glob_syntax(glob)) return;
  if (glob.starts_with('!')) {
    if (glob.ends_with('/')) {
      sys::log("the glob '{}' skips no files; for directories, use --exclude-dir '{}'", glob,
               glob.substr(1));
    }
  } else if (const std::string globs = as_separate_globs(glob); !globs.empty()) {
    sys::log("'{}' is taken as one glob; you may mean {}", glob, globs);
  } else if (!config.watch.filter->reaches(2) && sys::split_path(glob).size() > 1) {
    if (glob.starts_with("**") && line.has("--max-depth")) return;
    sys::log("the glob '{}' matches nothing in sub-directories without --recursive", glob);
  } else if (was_expanded_by_shell(glob, line.words)) {
    sys::log(
        "the shell seems to have expanded a glob, so that only {} is selected and the rest "
        "are PATHs; quote it, as in -g '*{}'",
        glob, glob.substr(sys::extension_at(glob)));
  } else {
    hint_at_whole_path(glob, config.paths);
  }
}

/// Whether one of the programs is named in the command, or in a script that is one of its words.
bool involves(const std::vector<std::string>& command, CommandLine::Names programs) {
  return std::ranges::any_of(command, [&](std::string word) {
    std::ranges::replace_if(
        word, [](char c) { return std::string_view("|;&(\t\n").find(c) != kNotFound; }, ' ');
    return std::ranges::any_of(sys::split(word, ' '), [&](std::string_view part) {
      return std::ranges::count(programs, sys::base_name(part)) > 0;
    });
  });
}

void hint_at_option_in_command(const std::vector<std::string>& command) {
  // Not --state, --output-dir, --json and so on, which other programs have too.
  constexpr auto kOnlyOurs = std::to_array<std::string_view>(
      {"--move-done", "--move-failed", "--move-name", "--delete-done", "--scan-only",
       "--ignore-temp", "--exec-timeout", "--exec-batch", "--no-initial-scan", "--new-only",
       "--no-lease", "--must-exist", "--settle", "--batch-count", "--batch-duration",
       "--batch-label", "--checkpoint-trigger", "--checkpoint-period", "--max-resets"});
  if (involves(command, {PROGRAM_NAME})) return;
  for (const std::string& word : command) {
    const std::string name = word.substr(0, word.find('='));
    if (std::ranges::count(kOnlyOurs, name) == 0) continue;
    sys::log("{} goes to {}, since a command takes the rest of the line; put it before the command",
             name, command.front());
    return;
  }
}

void hint_at_placeholder_in_batch(const std::vector<std::string>& command) {
  const auto found = std::ranges::find_if(command, [](const std::string& word) {
    return word.find_first_of(" (=") == kNotFound && deliver::Template(word).has_placeholders();
  });
  if (found == command.end() || std::ranges::count(command, "-I") > 0 ||
      involves(command,
               {"xargs", "parallel", "find", "fd", "fdfind", "jq", "awk", "curl", PROGRAM_NAME})) {
    return;
  }
  sys::log(
      "-X passes {} on as it is, and the paths on stdin; you may mean -x, or -0 -X xargs -0 {}",
      *found, command.front());
}

void hint_at_template_in_directory(const CommandLine& line, std::string_view option,
                                   std::string_view template_option) {
  for (const std::string& directory : line.values(option)) {
    const bool has_date =
        std::ranges::any_of(std::array{"%Y", "%y", "%m", "%F", "{date"},
                            [&](const char* part) { return directory.find(part) != kNotFound; });
    if (!has_date && !deliver::Template(directory).has_placeholders()) continue;
    sys::log("{} takes '{}' literally; for names that vary, use {}, as in '{{date:%Y/%m}}/{{rel}}'",
             option, directory, template_option);
  }
}

/// The template is the whole name. With only a date or a folder in it, the files lose their own.
void hint_at_folder_for_name(const std::string& name) {
  const deliver::Template parsed(name, deliver::Template::Dates::Yes);
  const auto name_for = [&](const char* path) {
    return parsed.expand({.below_at = 1, .path = path});
  };
  if ((!name.ends_with('/') && !name.ends_with('}')) || name_for("/a") != name_for("/b")) return;
  sys::log("--move-name '{}' names the file itself; for a folder, write '{}'", name,
           sys::join(name, "{rel}"));
}

}  // namespace

void give_hints(const CommandLine& line, const Settings& settings) {
  const Config& config = settings.config;
  for (const std::string& path : line.operands) hint_at_glob_in_path(path, config.watch);
  if (line.has("--dev") && !config.delivery.acts()) hint_at_command_as_path(line.operands);
  if (config.watch.until == Until::Listening) {
    std::ranges::for_each(line.operands, hint_at_tcp_address);
  }
  for (const std::string& glob : settings.rules.globs) hint_at_glob(glob, line, config);
  for (const std::string& glob : settings.rules.excluded_directories) {
    if (!hint_at_glob_syntax(glob)) hint_at_whole_path(glob, config.paths);
  }
  std::ranges::for_each(settings.rules.includes, hint_at_anchor);
  std::ranges::for_each(settings.rules.excludes, hint_at_anchor);
  hint_at_idle_options(line, config);
  hint_at_option_in_command(config.delivery.exec);
  hint_at_option_in_command(config.delivery.exec_batch);
  hint_at_placeholder_in_batch(config.delivery.exec_batch);
  if (config.delivery.move_name) hint_at_folder_for_name(*config.delivery.move_name);
  hint_at_template_in_directory(line, "--move-done", "--move-name");
  hint_at_template_in_directory(line, "--move-failed", "--move-name");
  hint_at_template_in_directory(line, "--output-dir", "--output-name");
}

}  // namespace dirwatch
