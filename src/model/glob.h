#pragma once

#include <string>
#include <string_view>

namespace dirwatch {

/// The PCRE2 form of a shell glob whose braces have been expanded, without anchors. As with bash's
/// globstar, `**` spans directories only as a whole part of the path, and is otherwise a `*`.
/// fnmatch(3) has no `**`, and its idea of a character depends on the locale.
std::string glob_to_regex(std::string_view glob);

}  // namespace dirwatch
