#include "cli/command_line.h"

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>

#include "sys/error.h"

namespace dirwatch {
namespace {

/// Goes before each value on its way through CLI11, which would rewrite "{}" and "[[aa]]".
constexpr char kShield = ':';

/// CLI11 reads the options. It cannot end one at a ";", and it takes some operands for its own
/// syntax, so commands and operands are set aside first.
class Parser {
 public:
  explicit Parser(const std::vector<OptionGroup>& groups) : groups_(groups) {
    app_.set_help_flag();
  }

  CommandLine parse(const std::vector<std::string>& arguments) {
    for (next_ = arguments.begin(), end_ = arguments.end(); next_ != end_;) {
      const std::string& word = *next_++;
      if (word == "--") {
        line_.operands.insert(line_.operands.end(), std::exchange(next_, end_), end_);
      } else if (word.starts_with("--")) {
        take_long(word);
      } else if (word.starts_with('-') && word.size() > 1) {
        take_cluster(word);
      } else {
        line_.operands.push_back(word);
      }
    }
    std::ranges::reverse(for_cli11_);
    app_.parse(for_cli11_);
    return line_;
  }

  std::string describe() {
    constexpr size_t kNameColumn = 32;
    CLI::Formatter formatter;
    formatter.column_width(kNameColumn);
    std::string text;
    for (const OptionGroup& group : groups_) {
      std::vector<const CLI::Option*> members;
      for (const Option& option : group.options) members.push_back(add(option));
      text += formatter.make_group(group.title, false, members);
    }
    return text;
  }

 private:
  CLI::Option* add(const Option& option) {
    const auto take = [this, &option](const CLI::results_t& values) {
      const std::string_view names = option.names;
      const std::string name(sys::split(names.substr(names.find("--")), ',').front());
      line_.given.insert(name);
      try {
        option.take(*option.value == '\0' ? "" : values.back().substr(1));
      } catch (const sys::Error& error) {
        throw sys::Error("{}: {}", name, error.what());
      }
      return true;
    };
    CLI::Option* added = app_.add_option(option.names, take, option.help)->trigger_on_parse();
    return *option.value == '\0' ? added->expected(0) : added->option_text(option.value);
  }

  void take_long(const std::string& word) {
    const size_t equals = word.find('=');
    take(word.substr(0, equals),
         equals == std::string::npos ? std::nullopt : std::optional(word.substr(equals + 1)));
  }

  void take_cluster(const std::string& word) {
    for (size_t at = 1; at < word.size(); ++at) {
      // No option is beyond ASCII, but the error should name a whole character.
      const size_t size = std::max<size_t>(sys::utf8_length(word.substr(at)), 1);
      const std::string name = '-' + word.substr(at, size);
      if (at + 1 < word.size() && takes_value(find(name))) {
        take(name, word.substr(at + 1));
        return;
      }
      take(name, std::nullopt);
    }
  }

  void take(const std::string& name, std::optional<std::string> value) {
    const CLI::Option& option = find(name);
    const std::string long_name = "--" + option.get_lnames().front();
    if (!takes_value(option)) {
      if (value) throw sys::Error("{} takes no value", name);
      for_cli11_.push_back(long_name);
      return;
    }
    const bool is_command = option.get_option_text() == kCommand;
    if (!value && (next_ == end_ || (is_command && *next_ == ";"))) {
      throw sys::Error("{} needs {}", name, is_command ? "a command" : "a value");
    }
    if (is_command && !line_.given.insert(long_name).second) {
      throw sys::Error("{} can be given only once", name);
    }
    for_cli11_.insert(for_cli11_.end(), {long_name, kShield + (value ? *value : *next_++)});
    while (is_command && next_ != end_) {
      const std::string& word = *next_++;
      if (word == ";") break;
      for_cli11_.insert(for_cli11_.end(), {long_name, kShield + word});
    }
  }

  /// Declaring every option to CLI11 would add a sixth to the time of a short run.
  const CLI::Option& find(const std::string& name) {
    if (const CLI::Option* declared = app_.get_option_no_throw(name)) return *declared;
    for (const OptionGroup& group : groups_) {
      for (const Option& option : group.options) {
        if (std::ranges::count(sys::split(option.names, ','), name) > 0) return *add(option);
      }
    }
    throw sys::Error("unknown option {}; see {} --help", name, PROGRAM_NAME);
  }

  static bool takes_value(const CLI::Option& option) { return option.get_expected_max() > 0; }

  const std::vector<OptionGroup>& groups_;
  CLI::App app_;
  CommandLine line_;
  std::vector<std::string> for_cli11_;
  std::vector<std::string>::const_iterator next_;
  std::vector<std::string>::const_iterator end_;
};

}  // namespace

bool CommandLine::has_any(Names names) const {
  return std::ranges::any_of(names, [&](auto name) { return given.contains(std::string(name)); });
}

CommandLine parse_command_line(const std::vector<OptionGroup>& groups,
                               const std::vector<std::string>& arguments) {
  return Parser(groups).parse(arguments);
}

std::string describe_options(const std::vector<OptionGroup>& groups) {
  return Parser(groups).describe();
}

}  // namespace dirwatch
