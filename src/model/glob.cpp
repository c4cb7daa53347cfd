#include <cctype>

#include "model/pattern.h"
#include "sys/error.h"

namespace dirwatch {
namespace {

constexpr size_t kNone = std::string_view::npos;

void append_literal(std::string& regex, char c) {
  if (std::ispunct(static_cast<unsigned char>(c)) != 0) regex += '\\';
  regex += c;
}

/// Translates the bracket expression that starts `glob` and returns its length; 0 if it has no end.
size_t append_bracket(std::string& regex, std::string_view glob) {
  const bool negated = glob.starts_with("[!") || glob.starts_with("[^");
  std::string set = negated ? "(?!/)[^" : "(?!/)[";
  const size_t first = negated ? 2 : 1;
  for (size_t at = first; at < glob.size(); ++at) {
    const size_t class_end = glob.substr(at).starts_with("[:") ? glob.find(":]", at + 2) : kNone;
    if (glob[at] == ']' && at > first) {
      regex += set + ']';
      return at + 1;
    }
    if (class_end != kNone) {
      set += glob.substr(at, class_end + 2 - at);
      at = class_end + 1;
    } else if (glob[at] == '-') {
      set += '-';
    } else {
      if (glob[at] == '\\' && at + 1 < glob.size()) ++at;
      append_literal(set, glob[at]);
    }
  }
  return 0;
}

/// The PCRE2 form of a shell glob whose braces have been expanded, without anchors. As with bash's
/// globstar, `**` spans directories only as a whole part of the path, and is otherwise a `*`.
/// fnmatch(3) has no `**`, and its idea of a character depends on the locale.
std::string glob_to_regex(std::string_view glob) {
  std::string regex;
  for (bool starts_part = true; !glob.empty();) {
    const char c = glob[0];
    size_t used = 1;
    if (starts_part && glob.starts_with("**/")) {
      regex += "(?:.*/)?";
      used = 3;
    } else if (c == '*') {
      used = std::min(glob.find_first_not_of('*'), glob.size());
      regex += starts_part && glob == "**" ? ".*" : "[^/]*";
    } else if (c == '?') {
      regex += "[^/]";
    } else if (const size_t length = c == '[' ? append_bracket(regex, glob) : 0; length > 0) {
      used = length;
    } else {
      if (c == '\\' && glob.size() > 1) used = 2;
      append_literal(regex, glob[used - 1]);
    }
    starts_part = glob[used - 1] == '/';
    glob.remove_prefix(used);
  }
  return regex;
}

}  // namespace

Pattern Pattern::glob(const std::string& glob, bool ignore_case, BraceBudget& budget) try {
  // PCRE2 limits the size of a compiled regex, so the words of a long range are spread over
  // several.
  constexpr size_t kFullRegex = 4096;
  Pattern pattern(glob);
  const std::vector<std::string> words = expand_braces(glob, budget);
  for (auto word = words.begin(); word != words.end();) {
    std::string regex = "^(?:" + glob_to_regex(*word++);
    while (word != words.end() && regex.size() < kFullRegex) regex += '|' + glob_to_regex(*word++);
    if (const auto failure = pattern.add(regex + ")$", ignore_case))
      throw sys::Error("{}", failure->message);
  }
  return pattern;
} catch (const sys::Error& error) {
  throw sys::Error("bad glob '{}': {}", glob, error.what());
}

}  // namespace dirwatch
