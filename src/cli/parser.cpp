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

bool is_any(const Option& /*row*/) {
  return true;
}

/// Whether a word could give the option. Short ones may stand together, as in -rl.
bool may_give(std::string_view word, const Option& row) {
  if (!word.starts_with('-')) return false;
  return std::ranges::any_of(sys::split(row.names, ','), [&](std::string_view name) {
    return name.starts_with("--")
               ? word.starts_with(name)
               : !word.starts_with("--") && word.find(name[1]) != std::string_view::npos;
  });
}

/// Declares the option table to CLI11, and hands each value to its row as CLI11 comes to it.
class Parser {
 public:
  /// CLI11 compares each option with all before it, which for the whole table would be a third of
  /// a short run. So only the rows that are `wanted` are declared.
  Parser(const std::vector<OptionGroup>& groups, const std::function<bool(const Option&)>& wanted)
      : groups_(groups) {
    app_.set_help_flag();
    app_.allow_extras();
    for (const OptionGroup& group : groups) {
      for (const Option& row : group.options) {
        if (wanted(row)) declare(row)->group(group.title);
      }
    }
  }

  CommandLine parse(const std::vector<std::string>& arguments) {
    line_.words = words_ = arguments;
    words_.emplace_back(kEndOfLine);
    unread_.assign(words_.rbegin(), words_.rend());
    app_.parse(unread_);
    take_operands(app_.remaining());
    return line_;
  }

  std::string describe() const {
    constexpr size_t kNameColumn = 32;
    CLI::Formatter formatter;
    formatter.column_width(kNameColumn);
    std::string text;
    for (const std::string& title : app_.get_groups()) {
      const auto is_member = [&](const CLI::Option* option) {
        return option->get_group() == title;
      };
      text += formatter.make_group(title, false, app_.get_options(is_member));
    }
    return text;
  }

 private:
  CLI::Option* declare(const Option& row) {
    CLI::Option* option = app_.add_option(row.names, CLI::callback_t(), row.help);
    option->trigger_on_parse()->each([this, &row, option](const std::string& value) {
      const std::string name = option->get_name();
      if (line_.has(name) && row.value == std::string_view(kCommand)) {
        throw sys::Error("{} can be given only once", name);
      }
      for (const std::string& word : values_for(row, *option, value)) take(row, name, word);
    });
    return *row.value == '\0' ? option->expected(0) : option->option_text(row.value);
  }

  void take(const Option& row, const std::string& name, const std::string& value) {
    line_.given[name].push_back(value);
    try {
      row.take(value);
    } catch (const sys::Error& error) {
      throw sys::Error("{}: {}", name, error.what());
    }
  }

  std::vector<std::string> values_for(const Option& row, const CLI::Option& option,
                                      std::string value) {
    const size_t at = words_.size() - unread_.size() - 1;
    const std::string& word = words_[at];
    if (*row.value == '\0') {
      if (!word.starts_with("--") || word.find('=') == std::string::npos) return {""};
      throw sys::Error("{} takes no value", word.substr(0, word.find('=')));
    }
    const std::string before = at > after_last_value_ ? words_[at - 1] : "";
    const bool is_command = row.value == std::string_view(kCommand);
    if (before.ends_with('=') && option.check_name(before.substr(0, before.size() - 1))) {
      // To CLI11, "--format=" lacks its value, so it has taken the next word.
      unread_.push_back(word);
      value.clear();
    } else if (word == kEndOfLine || (is_command && word == ";")) {
      throw sys::Error("{} needs {}", words_[at - 1], is_command ? "a command" : "a value");
    } else if (!word.ends_with(value)) {
      value = word.substr(word.find("[["));  // Later releases read "[[aa]]" as an escaped "[a]".
    }
    std::vector<std::string> values{value};
    while (is_command && unread_.size() > 1) {
      std::string next = std::move(unread_.back());
      unread_.pop_back();
      if (next == ";") break;
      values.push_back(std::move(next));
    }
    after_last_value_ = words_.size() - unread_.size();
    return values;
  }

  /// CLI11 leaves over the operands, the "--", and the options that it does not know.
  void take_operands(const std::vector<std::string>& extras) {
    bool are_options_over = false;
    for (const std::string& word : std::span(extras).first(extras.size() - 1)) {
      if (are_options_over || word.size() < 2 || !word.starts_with('-')) {
        line_.operands.push_back(word);
      } else if (word == "--") {
        are_options_over = true;
      } else {
        const size_t letter = std::max<size_t>(sys::utf8_length(word.substr(1)), 1);
        const std::string name = word.substr(0, word[1] == '-' ? word.find('=') : 1 + letter);
        throw sys::Error("unknown option {}; {} {} --help", name, suggestion_for(name),
                         PROGRAM_NAME);
      }
    }
  }

  std::string suggestion_for(const std::string& unknown) const {
    // Other watchers have these.
    if (unknown == "--once") return "for one event give -n 1, and for one scan --scan-only; see";
    if (unknown == "--clear") return "to clear the screen, run -X sh -c 'clear; CMD'; see";
    if (unknown == "--ext" || unknown == "--exts")
      return "to select by extension, give -g '*.{c,h}'; see";
    constexpr size_t kLettersPerSlip = 4;
    constexpr size_t kLongerThanAnyName = 32;
    const std::string typed = sys::lower_case(unknown.substr(2, kLongerThanAnyName));
    std::string best;
    size_t fewest = std::min<size_t>(typed.size() / kLettersPerSlip, 2) + 1;
    const Parser whole(groups_, &is_any);
    for (const CLI::Option* option : whole.app_.get_options()) {
      for (const std::string& name : option->get_lnames()) {
        const bool is_cut_short = typed.size() >= kLettersPerSlip && name.starts_with(typed);
        const size_t slips = is_cut_short ? 1 : sys::edit_distance(typed, name);
        if (slips >= fewest) continue;
        fewest = slips;
        best = name;
      }
    }
    return best.empty() ? "see" : sys::formatted("did you mean --{}? See", best);
  }

  const std::vector<OptionGroup>& groups_;
  CLI::App app_;
  CommandLine line_;
  std::vector<std::string> words_;
  std::vector<std::string> unread_;  ///< CLI11 takes the words from the back of this.
  size_t after_last_value_ = 0;      ///< A position in `words_`.
};

}  // namespace

bool CommandLine::has_any(Names names) const {
  return std::ranges::any_of(names, [&](auto name) { return has(name); });
}

std::span<const std::string> CommandLine::values(std::string_view name) const {
  const auto found = given.find(name);
  return found == given.end() ? std::span<const std::string>() : found->second;
}

CommandLine parse_command_line(const std::vector<OptionGroup>& groups,
                               const std::vector<std::string>& arguments) {
  const auto is_given = [&](const Option& row) {
    return std::ranges::any_of(arguments, [&](const std::string& it) { return may_give(it, row); });
  };
  return Parser(groups, is_given).parse(arguments);
}

std::string describe_options(const std::vector<OptionGroup>& groups) {
  return Parser(groups, &is_any).describe();
}

}  // namespace dirwatch
