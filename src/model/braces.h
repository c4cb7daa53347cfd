#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace dirwatch {

/// What braces may still give. The globs of one run share it, since each name takes time to
/// compile.
struct BraceBudget {
  static constexpr size_t kNames = 100'000;
  static constexpr size_t kBytes = size_t{4} << 20U;

  size_t names = kNames;
  size_t bytes = kBytes;

  /// Throws if that is more than is left.
  void spend(size_t more_names, size_t more_bytes);
};

/// The words that bash makes of lists such as `{a,b{c,d}}` and ranges such as `{1..10}`,
/// `{01..9..2}` or `{a..f}`. Backslashes stay in them. Throws if they are too many.
std::vector<std::string> expand_braces(std::string_view text, BraceBudget& budget, int depth = 0);

}  // namespace dirwatch
