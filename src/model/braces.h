#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace dirwatch {

/// The words that bash makes of lists such as `{a,b{c,d}}` and ranges such as `{1..10}`,
/// `{01..9..2}` or `{a..f}`. Backslashes stay in them. Throws if they are too many.
std::vector<std::string> expand_braces(std::string_view glob);

}  // namespace dirwatch
