#pragma once

#include <functional>
#include <map>
#include <span>
#include <string>
#include <vector>

namespace dirwatch {

/// A row of the option table. One with no names is a heading, for --help.
struct Option {
  std::string_view names;  ///< Between commas, and a letter first, if it has one.
  std::string_view value;  ///< What its value is called; empty for a flag.
  std::string_view help;
  /// Called each time it is given; for a value called kCommand, once for each word. It is empty for
  /// an option that is only looked up in the CommandLine.
  std::function<void(const std::string&)> take{};
};

/// Such an option takes the rest of the line, or up to a lone ";".
constexpr std::string_view kCommand = "CMD...";

/// What was typed.
struct CommandLine {
  using Names = std::initializer_list<std::string_view>;

  bool has(std::string_view name) const { return given.contains(name); }
  bool has_any(Names names) const;
  std::span<const std::string> values(std::string_view name) const;

  std::vector<std::string> words;
  std::vector<std::string> operands{};
  /// Options by their first long name, with the values as they were typed.
  std::map<std::string, std::vector<std::string>, std::less<>> given{};
};

/// Throws an Error that names the option at fault.
CommandLine parse_command_line(const std::vector<Option>& table, std::vector<std::string> words);

}  // namespace dirwatch
