#include "model/gitignore.h"

#include <algorithm>
#include <array>

#include "sys/path.h"
#include "sys/text.h"

namespace dirwatch {
namespace {

using namespace std::string_view_literals;
using ByteSet = std::bitset<256>;

uint8_t take_byte(std::string_view& text) {
  const auto byte = static_cast<uint8_t>(text.front());
  text.remove_prefix(1);
  return byte;
}

bool take_prefix(std::string_view& text, std::string_view prefix) {
  if (!text.starts_with(prefix)) return false;
  text.remove_prefix(prefix.size());
  return true;
}

size_t lowered(size_t byte) {
  return byte >= 'A' && byte <= 'Z' ? byte - 'A' + 'a' : byte;
}

void add_range(ByteSet& set, uint8_t first, uint8_t last) {
  for (size_t byte = first; byte <= last; ++byte) set.set(byte);
}

/// Returns whether there is such a class. Git's are ASCII in any locale, and its space lacks the
/// vertical tab and the form feed.
bool add_class(ByteSet& set, std::string_view name) {
  constexpr auto kRanges =
      std::to_array<std::pair<std::string_view, std::string_view>>({{"alnum", "09AZaz"},
                                                                    {"alpha", "AZaz"},
                                                                    {"blank", "\t\t  "},
                                                                    {"cntrl", "\0\x1f\x7f\x7f"sv},
                                                                    {"digit", "09"},
                                                                    {"graph", "!~"},
                                                                    {"lower", "az"},
                                                                    {"print", " ~"},
                                                                    {"punct", "!/:@[`{~"},
                                                                    {"space", "\t\n\r\r  "},
                                                                    {"upper", "AZ"},
                                                                    {"xdigit", "09AFaf"}});
  for (auto [known, ranges] : kRanges) {
    if (known != name) continue;
    while (!ranges.empty()) {
      const uint8_t first = take_byte(ranges);
      add_range(set, first, take_byte(ranges));
    }
    return true;
  }
  return false;
}

/// Takes the rest of a bracket expression from `pattern`. There is no set if it is malformed.
/// Where case is ignored, git lowers the name, and also tries ranges and classes with its capital.
std::optional<ByteSet> take_set(std::string_view& pattern, bool ignores_case) {
  const bool is_negated = take_prefix(pattern, "!") || take_prefix(pattern, "^");
  ByteSet set;
  ByteSet ranges;
  uint8_t previous = 0;
  bool may_start_range = false;
  size_t close = 0;  // The size of `pattern` at the next "]", once that is known.
  for (bool is_first = true; is_first || !take_prefix(pattern, "]"); is_first = false) {
    if (pattern.starts_with("[:")) {
      if (close == 0 || close > pattern.size()) {
        close = pattern.size() - std::min(pattern.find(']'), pattern.size());
      }
      const std::string_view inside = pattern.substr(2, pattern.size() - close - 2);
      if (close == 0) return std::nullopt;
      if (inside.ends_with(':')) {
        if (!add_class(ranges, inside.substr(0, inside.size() - 1))) return std::nullopt;
        pattern.remove_prefix(inside.size() + 3);
        may_start_range = false;
        continue;
      }
    }
    const bool is_range =
        may_start_range && !pattern.starts_with("-]") && take_prefix(pattern, "-");
    take_prefix(pattern, "\\");
    if (pattern.empty()) return std::nullopt;
    const uint8_t byte = take_byte(pattern);
    add_range(is_range ? ranges : set, is_range ? previous : byte, byte);
    previous = byte;
    may_start_range = !is_range;
  }
  set |= ranges;
  for (size_t capital = 'A'; ignores_case && capital <= 'Z'; ++capital) {
    if (ranges[capital]) set.set(lowered(capital));
  }
  return is_negated ? ~set : set;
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

/// Matches a sequence against elements of which some are wildcards for any run. Only the latest
/// wildcard is ever given more, which is enough, and keeps the time to the product of the sizes.
/// `next` is the position that follows a given one; `accepts` asks an element about a position.
template <typename Element, typename IsWild, typename Accepts, typename Next>
bool matches_all(const std::vector<Element>& elements, size_t end, IsWild is_wild, Accepts accepts,
                 Next next) {
  size_t element = 0;
  size_t after_wild = 0;
  size_t wild_end = 0;
  for (size_t at = 0; at < end;) {
    if (element < elements.size() && is_wild(elements[element])) {
      after_wild = ++element;
      wild_end = at;
    } else if (element < elements.size() && accepts(elements[element], at)) {
      ++element;
      at = next(at);
    } else if (after_wild > 0) {
      element = after_wild;
      at = wild_end = next(wild_end);
    } else {
      return false;
    }
  }
  return std::all_of(elements.begin() + static_cast<ptrdiff_t>(element), elements.end(), is_wild);
}

}  // namespace

Gitignore::Gitignore(std::string_view text) : sets_(2, ~ByteSet()) {
  take_prefix(text, "\xef\xbb\xbf");
  for (std::string_view line : sys::split(text, '\n')) {
    if (line.ends_with('\r')) line.remove_suffix(1);
    if (!line.starts_with('#')) add_rule(without_trailing_spaces(line.substr(0, line.find('\0'))));
  }
}

void Gitignore::add_rule(std::string_view line) {
  Rule rule{.is_negated = take_prefix(line, "!"), .only_directories = line.ends_with('/')};
  if (rule.only_directories) line.remove_suffix(1);
  rule.is_anchored = line.find('/') != std::string_view::npos;
  take_prefix(line, "/");
  if (line.empty()) return;

  for (bool has_more = true; has_more;) {
    Part part;
    while (!(has_more = take_prefix(line, "/") || take_prefix(line, "\\/")) && !line.empty()) {
      const std::optional<Token> token = take_token(line);
      if (!token) return;
      part.tokens.push_back(*token);
    }
    part.is_any_directories =
        part.tokens.size() > 1 && std::ranges::all_of(part.tokens, [](const Token& token) {
          return token.kind == Token::Kind::Star;
        });
    // A `**` at the end stands for one name or more, and elsewhere for none or more.
    if (part.is_any_directories && !has_more) rule.parts.push_back({part.tokens});
    rule.parts.push_back(std::move(part));
  }
  rules_.push_back(std::move(rule));
}

std::optional<Gitignore::Token> Gitignore::take_token(std::string_view& pattern) {
  if (take_prefix(pattern, "*")) return Token{Token::Kind::Star};
  if (take_prefix(pattern, "?")) return Token{Token::Kind::Set, 0};
  if (take_prefix(pattern, "[")) {
    std::string_view again = pattern;
    const std::optional<ByteSet> set = take_set(pattern, false);
    if (!set) return std::nullopt;
    sets_.insert(sets_.end(), {*set, take_set(again, true).value_or(*set)});
    return Token{Token::Kind::Set, static_cast<uint32_t>(sets_.size() - 2)};
  }
  take_prefix(pattern, "\\");
  if (pattern.empty()) return std::nullopt;
  return Token{Token::Kind::Byte, take_byte(pattern)};
}

std::optional<bool> Gitignore::ignores(std::string_view path, bool is_directory,
                                       bool ignores_case) const {
  const std::string_view name = sys::base_name(path);
  for (auto rule = rules_.rbegin(); rule != rules_.rend(); ++rule) {
    if (rule->only_directories && !is_directory) continue;
    if (rule->is_anchored ? matches(*rule, path, ignores_case)
                          : matches(rule->parts.front(), name, ignores_case)) {
      return !rule->is_negated;
    }
  }
  return std::nullopt;
}

bool Gitignore::matches(const Part& part, std::string_view name, bool ignores_case) const {
  return matches_all(
      part.tokens, name.size(), [](const Token& token) { return token.kind == Token::Kind::Star; },
      [&](const Token& token, size_t at) {
        const auto byte = static_cast<uint8_t>(name[at]);
        if (ignores_case) {
          return token.kind == Token::Kind::Byte ? lowered(token.value) == lowered(byte)
                                                 : sets_[token.value + 1][lowered(byte)];
        }
        return token.kind == Token::Kind::Byte ? token.value == byte : sets_[token.value][byte];
      },
      [](size_t at) { return at + 1; });
}

bool Gitignore::matches(const Rule& rule, std::string_view path, bool ignores_case) const {
  const auto end_of_name = [path](size_t at) { return std::min(path.find('/', at), path.size()); };
  return matches_all(
      rule.parts, path.size(), [](const Part& part) { return part.is_any_directories; },
      [&](const Part& part, size_t at) {
        return matches(part, path.substr(at, end_of_name(at) - at), ignores_case);
      },
      [&](size_t at) { return end_of_name(at) + 1; });
}

}  // namespace dirwatch
