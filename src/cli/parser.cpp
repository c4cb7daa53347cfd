#include "cli/parser.h"

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>

#include "sys/error.h"

namespace dirwatch {
namespace {

/// Ends the line, so that an option with no value left still gets to its callback. No real
/// argument has a NUL.
constexpr std::string_view kEndOfLine{"\0", 1};

/// Whether a word could give the option. Short ones may stand together, as in -rl.
bool may_give(std::string_view word, const Option& row) {
  if (!word.starts_with('-') || word == "--" || row.names.empty()) return false;
  if (word.starts_with("--"))
    return row.names.find(word.substr(0, word.find('='))) != std::string_view::npos;
  return !row.names.starts_with("--") && word.find(row.names[1]) != std::string_view::npos;
}

std::string suggestion_for(const std::string& unknown, const std::vector<Option>& table) {
  // Other watchers have these.
  if (unknown == "--once") return "for one event give -n 1, and for one scan --scan-only; see";
  if (unknown == "--clear") return "to clear the screen, run -X sh -c 'clear; CMD'; see";
  if (unknown == "--ext" || unknown == "--exts")
    return "to select by extension, give -g '*.{c,h}'; see";
  constexpr size_t kLettersPerSlip = 4;
  constexpr size_t kLongerThanAnyName = 32;
  const std::string typed = sys::lower_case(unknown.substr(2, kLongerThanAnyName));
  std::string suggestion = "see";
  size_t fewest = std::min<size_t>(typed.size() / kLettersPerSlip, 2) + 1;
  for (const Option& row : table) {
    for (const std::string_view name : sys::split(row.names, ',')) {
      if (!name.starts_with("--")) continue;
      const bool is_cut_short =
          typed.size() >= kLettersPerSlip && name.substr(2).starts_with(typed);
      const size_t slips = is_cut_short ? 1 : sys::edit_distance(typed, name.substr(2));
      if (slips >= fewest) continue;
      fewest = slips;
      suggestion = sys::formatted("did you mean {}? See", name);
    }
  }
  return suggestion;
}

/// A command line while CLI11 reads it. Each value goes to its row as CLI11 comes to it.
struct Reading {
  void take(const Option& row, const CLI::Option& option, const std::string& value) {
    const std::string name = option.get_name();
    if (line.has(name) && row.value == kCommand)
      throw sys::Error("{} can be given only once", name);
    for (const std::string& word : values_for(row, option, value)) {
      line.given[name].push_back(word);
      try {
        if (row.take) row.take(word);
      } catch (const sys::Error& error) {
        throw sys::Error("{}: {}", name, error.what());
      }
    }
  }

  std::vector<std::string> values_for(const Option& row, const CLI::Option& option,
                                      std::string value) {
    const size_t at = line.words.size() - unread.size() - 1;
    const std::string& word = line.words[at];
    if (row.value.empty()) {
      if (!word.starts_with("--") || word.find('=') == std::string::npos) return {""};
      throw sys::Error("{} takes no value", word.substr(0, word.find('=')));
    }
    const std::string before = at > after_last_value ? line.words[at - 1] : "";
    const bool is_command = row.value == kCommand;
    if (before.ends_with('=') && option.check_name(before.substr(0, before.size() - 1))) {
      // To CLI11, "--format=" lacks its value, so it has taken the next word.
      unread.push_back(word);
      value.clear();
    } else if (word == kEndOfLine || (is_command && word == ";")) {
      throw sys::Error("{} needs {}", line.words[at - 1], is_command ? "a command" : "a value");
    } else if (!word.ends_with(value)) {
      value = word.substr(word.find("[["));  // Later releases read "[[aa]]" as an escaped "[a]".
    }
    std::vector<std::string> values{value};
    while (is_command && unread.size() > 1) {
      std::string next = std::move(unread.back());
      unread.pop_back();
      if (next == ";") break;
      values.push_back(std::move(next));
    }
    after_last_value = line.words.size() - unread.size();
    return values;
  }

  CommandLine line;
  /// CLI11 takes the words from the back of this.
  std::vector<std::string> unread{line.words.rbegin(), line.words.rend()};
  size_t after_last_value = 0;  ///< A position among the words.
};

}  // namespace

bool CommandLine::has_any(Names names) const {
  return std::ranges::any_of(names, [&](auto name) { return has(name); });
}

std::span<const std::string> CommandLine::values(std::string_view name) const {
  const auto found = given.find(name);
  return found == given.end() ? std::span<const std::string>() : found->second;
}

CommandLine parse_command_line(const std::vector<Option>& table, std::vector<std::string> words) {
  words.emplace_back(kEndOfLine);
  Reading reading{{words}};
  CLI::App app;
  app.set_help_flag();
  app.allow_extras();
  // CLI11 compares each option with all before it, which for the whole table would be a third of a
  // short run. So only those that the line may give are declared.
  for (const Option& row : table) {
    if (std::ranges::none_of(words, [&](const auto& word) { return may_give(word, row); }))
      continue;
    CLI::Option* option = app.add_option(std::string(row.names), CLI::callback_t());
    option->trigger_on_parse()->each(
        std::bind_front(&Reading::take, &reading, std::cref(row), std::cref(*option)));
    if (row.value.empty()) option->expected(0);
  }
  app.parse(reading.unread);

  // CLI11 leaves over the operands, the "--", and the options that it does not know.
  CommandLine& line = reading.line;
  bool are_options_over = false;
  for (const std::string& word : app.remaining()) {
    if (are_options_over || word.size() < 2 || !word.starts_with('-')) {
      line.operands.push_back(word);
    } else if (word == "--") {
      are_options_over = true;
    } else {
      const size_t letter = std::max<size_t>(sys::utf8_length(word.substr(1)), 1);
      const std::string name = word.substr(0, word[1] == '-' ? word.find('=') : 1 + letter);
      throw sys::Error("unknown option {}; {} {} --help", name, suggestion_for(name, table),
                       PROGRAM_NAME);
    }
  }
  // Both end with kEndOfLine.
  line.words.pop_back();
  line.operands.pop_back();
  return std::move(line);
}

}  // namespace dirwatch
