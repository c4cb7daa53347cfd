#include "model/gitignore.h"

#include <fnmatch.h>

#include <algorithm>
#include <cwctype>

#include "sys/path.h"
#include "sys/text.h"

namespace dirwatch {
namespace {

constexpr std::string_view kAnyDirectories = "**";

bool take_prefix(std::string_view& text, std::string_view prefix) {
  if (!text.starts_with(prefix)) return false;
  text.remove_prefix(prefix.size());
  return true;
}

/// Takes one byte, which a backslash may quote. There is none at the end of the pattern.
std::optional<char> take_byte(std::string_view& pattern) {
  take_prefix(pattern, "\\");
  if (pattern.empty()) return std::nullopt;
  const char byte = pattern.front();
  pattern.remove_prefix(1);
  return byte;
}

/// Where case is ignored, git lowers the name, and also tries a range with the name's capital.
std::string range_of(uint8_t first, uint8_t last, bool ignores_case) {
  std::string range{'\\', static_cast<char>(first), '-', '\\', static_cast<char>(last)};
  if (!ignores_case || first > 'Z' || last < 'A') return range;
  const auto capital = [](uint8_t end) { return std::clamp<uint8_t>(end, 'A', 'Z'); };
  return range + sys::lower_case(range_of(capital(first), capital(last), false));
}

/// Takes the rest of a bracket expression, and spells it so that fnmatch(3) reads it as git does.
/// There is none if it is malformed, where fnmatch(3) would take it for plain text.
std::optional<std::string> take_set(std::string_view& pattern, bool ignores_case) {
  std::string set = take_prefix(pattern, "!") || take_prefix(pattern, "^") ? "[!" : "[";
  bool may_end_range = false;
  char last = 0;
  size_t close = std::string_view::npos;  // The size of `pattern` at the next "]", once known.
  for (bool is_first = true; is_first || !take_prefix(pattern, "]"); is_first = false) {
    if (pattern.starts_with("[:")) {
      if (close > pattern.size())
        close = pattern.size() - std::min(pattern.find(']'), pattern.size());
      if (close == 0) return std::nullopt;
      const std::string_view inside = pattern.substr(2, pattern.size() - close - 2);
      if (inside.ends_with(':')) {
        std::string name(inside.substr(0, inside.size() - 1));
        if (std::wctype(name.c_str()) == 0) return std::nullopt;
        if (ignores_case && name == "upper") name = "alpha";
        // Git's space lacks the vertical tab and the form feed.
        set += name == "space" ? "\t\n\r " : "[:" + name + ":]";
        pattern.remove_prefix(inside.size() + 3);
        may_end_range = false;
        continue;
      }
    }
    const bool is_range = may_end_range && !pattern.starts_with("-]") && take_prefix(pattern, "-");
    const std::optional<char> byte = take_byte(pattern);
    if (!byte) return std::nullopt;
    set += is_range
               ? range_of(static_cast<uint8_t>(last), static_cast<uint8_t>(*byte), ignores_case)
               : std::string{'\\', *byte};
    may_end_range = !is_range;
    last = *byte;
  }
  return set + ']';
}

/// Takes what comes before the next slash. There is nothing if that is malformed.
std::optional<std::string> take_part(std::string_view& pattern, bool ignores_case) {
  std::string part;
  while (!pattern.empty() && !pattern.starts_with('/') && !pattern.starts_with("\\/")) {
    if (take_prefix(pattern, "[")) {
      const std::optional<std::string> set = take_set(pattern, ignores_case);
      if (!set) return std::nullopt;
      part += *set;
      continue;
    }
    if (pattern.starts_with('\\')) part += '\\';
    const std::optional<char> byte = take_byte(pattern);
    if (!byte) return std::nullopt;
    part += ignores_case ? sys::lower_case({&*byte, 1}).front() : *byte;
  }
  const bool has_only_stars = part.find_first_not_of('*') == std::string::npos;
  return has_only_stars ? part.substr(0, kAnyDirectories.size()) : part;
}

/// Spaces at the end do not count, unless a backslash quotes them.
std::string_view without_trailing_spaces(std::string_view line) {
  size_t end = 0;
  for (size_t at = 0; at < line.size(); ++at) {
    if (line[at] == ' ') continue;
    if (line[at] == '\\') ++at;
    end = at + 1;
  }
  return line.substr(0, end);
}

/// Most patterns fail at their last byte, which is far cheaper to see here than in the call.
bool matches_name(const std::string& part, const std::string& name) {
  const bool ends_wild = part.back() == '*' || part.back() == '?' || part.back() == ']';
  return (ends_wild || name.ends_with(part.back())) &&
         ::fnmatch(part.c_str(), name.c_str(), 0) == 0;
}

/// Only the latest `**` is ever given more names. That is enough, and keeps the time to the product
/// of the sizes.
bool matches_path(const std::vector<std::string>& parts, std::string_view path) {
  const auto name_at = [&](size_t at) { return path.substr(at, path.find('/', at) - at); };
  auto part = parts.begin();
  auto after_wild = parts.begin();
  size_t wild_end = 0;
  for (size_t at = 0; at < path.size();) {
    if (part != parts.end() && *part == kAnyDirectories) {
      after_wild = ++part;
      wild_end = at;
    } else if (part != parts.end() && matches_name(*part, std::string(name_at(at)))) {
      ++part;
      at += name_at(at).size() + 1;
    } else if (after_wild != parts.begin()) {
      part = after_wild;
      at = wild_end += name_at(wild_end).size() + 1;
    } else {
      return false;
    }
  }
  return std::all_of(part, parts.end(), [](const auto& it) { return it == kAnyDirectories; });
}

}  // namespace

Gitignore::Gitignore(std::string_view text) {
  take_prefix(text, "\xef\xbb\xbf");
  for (std::string_view line : sys::split(text, '\n')) {
    if (line.ends_with('\r')) line.remove_suffix(1);
    if (line.starts_with('#')) continue;
    line = without_trailing_spaces(line.substr(0, line.find('\0')));
    if (std::optional<Rule> rule = parse(line, false)) rules_.push_back(std::move(*rule));
    if (std::optional<Rule> rule = parse(line, true)) lowered_rules_.push_back(std::move(*rule));
  }
}

std::optional<Gitignore::Rule> Gitignore::parse(std::string_view line, bool ignores_case) {
  Rule rule{.is_negated = take_prefix(line, "!"), .only_directories = line.ends_with('/')};
  if (rule.only_directories) line.remove_suffix(1);
  rule.is_anchored = line.find('/') != std::string_view::npos;
  take_prefix(line, "/");
  do {
    std::optional<std::string> part = take_part(line, ignores_case);
    if (!part || part->empty()) return std::nullopt;
    // A `**` at the end stands for one name or more, and elsewhere for none or more.
    if (part == kAnyDirectories && line.empty()) rule.parts.emplace_back("*");
    rule.parts.push_back(std::move(*part));
  } while (take_prefix(line, "/") || take_prefix(line, "\\/"));
  return rule;
}

std::optional<bool> Gitignore::ignores(std::string_view path, bool is_directory,
                                       bool ignores_case) const {
  const std::string lowered = ignores_case ? sys::lower_case(path) : std::string();
  if (ignores_case) path = lowered;
  const std::string name(sys::base_name(path));
  const std::vector<Rule>& rules = ignores_case ? lowered_rules_ : rules_;
  for (auto rule = rules.rbegin(); rule != rules.rend(); ++rule) {
    if (rule->only_directories && !is_directory) continue;
    if (rule->is_anchored ? matches_path(rule->parts, path)
                          : matches_name(rule->parts.front(), name)) {
      return !rule->is_negated;
    }
  }
  return std::nullopt;
}

}  // namespace dirwatch
