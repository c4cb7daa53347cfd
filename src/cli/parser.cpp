#include "cli/parser.h"

#include <getopt.h>

#include <algorithm>

#include "sys/error.h"

namespace dirwatch {
namespace {

/// The option table in the forms that getopt_long(3) wants.
struct Syntax {
  explicit Syntax(const std::vector<Option>& table) {
    for (const Option& row : table) {
      if (row.names.empty()) continue;
      for (const std::string_view part : sys::split(row.names, ',')) {
        const std::string& name = rows.emplace(part, &row).first->first;
        if (name.starts_with("--")) {
          words.push_back(
              {&name[2], row.value.empty() ? no_argument : required_argument, nullptr, 0});
        } else {
          letters.append(name, 1).append(row.value.empty() ? "" : ":");
        }
      }
    }
    words.emplace_back();
  }

  std::map<std::string, const Option*> rows;  ///< By each of their names.
  std::string letters = "-:";  ///< Operands come in their turn, and getopt is silent.
  std::vector<option> words;
};

/// The option in `word` that getopt has come to. Short ones may stand together, as in -rl.
std::string name_in(const std::string& word, int letter) {
  if (word.starts_with("--")) return word.substr(0, word.find('='));
  const std::string rest = word.substr(word.find(static_cast<char>(letter), 1));
  return '-' + rest.substr(0, std::max<size_t>(sys::utf8_length(rest), 1));
}

std::string suggestion_for(const std::string& unknown, const Syntax& syntax) {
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
  for (const option& it : std::span(syntax.words).first(syntax.words.size() - 1)) {
    const std::string_view name = it.name;
    const bool is_cut_short = typed.size() >= kLettersPerSlip && name.starts_with(typed);
    const size_t slips = is_cut_short ? 1 : sys::edit_distance(typed, name);
    if (slips >= fewest) continue;
    fewest = slips;
    suggestion = sys::formatted("did you mean --{}? See", name);
  }
  return suggestion;
}

/// Notes the option that getopt has just returned, and takes the further words of a command.
void take_option(const Option& row, CommandLine& line, char** argv) {
  const std::vector<std::string_view> names = sys::split(row.names, ',');
  const std::string_view name = names[names.size() > 1 ? 1 : 0];
  std::vector<std::string> values{row.value.empty() ? "" : optarg};
  if (row.value == kCommand) {
    if (line.has(name)) throw sys::Error("{} can be given only once", name);
    while (const char* word = argv[optind]) {
      ++optind;
      if (word == std::string_view(";")) break;
      values.emplace_back(word);
    }
  }
  try {
    if (row.take) std::ranges::for_each(values, row.take);
  } catch (const sys::Error& error) {
    throw sys::Error("{}: {}", name, error.what());
  }
  std::ranges::move(values, std::back_inserter(line.given[name]));
}

}  // namespace

bool CommandLine::has_any(Names names) const {
  return std::ranges::any_of(names, [&](auto name) { return has(name); });
}

std::span<const std::string> CommandLine::values(std::string_view name) const {
  const auto found = given.find(name);
  return found == given.end() ? std::span<const std::string>() : found->second;
}

CommandLine parse_command_line(const std::vector<Option>& table, int argc, char** argv) {
  constexpr int kOperand = 1;
  const Syntax syntax(table);
  CommandLine line{{argv + 1, argv + argc}};
  while (const char* word = argv[optind]) {
    const int key = ::getopt_long(argc, argv, syntax.letters.c_str(), syntax.words.data(), nullptr);
    if (key == -1) break;
    if (key == kOperand) {
      line.operands.emplace_back(word);
      continue;
    }
    // getopt would also take the start of a name, which a new option could make ambiguous.
    const std::string name = name_in(word, key == '?' || key == ':' ? optopt : key);
    if (!syntax.rows.contains(name)) {
      throw sys::Error("unknown option {}; {} {} --help", name, suggestion_for(name, syntax),
                       PROGRAM_NAME);
    }
    const Option& row = *syntax.rows.at(name);
    if (key == '?') throw sys::Error("{} takes no value", name);
    if (key == ':' || (row.value == kCommand && optarg == std::string_view(";"))) {
      throw sys::Error("{} needs {}", name, row.value == kCommand ? "a command" : "a value");
    }
    take_option(row, line, argv);
  }
  line.operands.insert(line.operands.end(), argv + optind, argv + argc);
  return line;
}

}  // namespace dirwatch
