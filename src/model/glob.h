#pragma once

#include <string>
#include <string_view>

namespace dirwatch {

/// The PCRE2 form of a shell glob, with `**` and `{a,b}`. fnmatch(3) has neither, and its idea of
/// a character depends on the locale.
std::string glob_to_regex(std::string_view glob);

}  // namespace dirwatch
