#include "model/glob.h"

#include <cctype>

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

}  // namespace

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

}  // namespace dirwatch
