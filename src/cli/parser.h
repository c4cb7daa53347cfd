#pragma once

#include <functional>
#include <map>
#include <span>
#include <string>
#include <vector>

namespace dirwatch {

struct Option {
  const char* names;  ///< Comma-separated. The first long one stands for it in messages.
  const char* value;  ///< What its value is called; empty for a flag.
  const char* help;
  /// Called each time it is given. For a value called kCommand, once for each word.
  std::function<void(const std::string&)> take;
};

/// Such an option takes the rest of the line, or up to a lone ";".
constexpr const char* kCommand = "CMD...";

struct OptionGroup {
  const char* title;
  std::vector<Option> options;
};

struct CommandLine {
  using Names = std::initializer_list<std::string_view>;

  bool has(std::string_view name) const { return given.contains(name); }
  bool has_any(Names names) const;
  std::span<const std::string> values(std::string_view name) const;

  std::vector<std::string> words;
  std::vector<std::string> operands;
  /// Options by their first long name, with the values as they were typed.
  std::map<std::string, std::vector<std::string>, std::less<>> given;
};

/// Throws an Error that names the option at fault.
CommandLine parse_command_line(const std::vector<OptionGroup>& groups,
                               const std::vector<std::string>& arguments);

/// The groups of options, as --help lists them.
std::string describe_options(const std::vector<OptionGroup>& groups);

}  // namespace dirwatch
