#pragma once

#include <algorithm>

#include "sys/error.h"

namespace dirwatch {

// The limits on a list for --fromfile, in both modes.
constexpr ptrdiff_t kMostListedPaths = 1'000'000;
constexpr size_t kLargestPathList = size_t{64} << 20U;

/// Throws if the text of `file` is past one of them.
inline void require_short_list(std::string_view text, std::string_view file) {
  const ptrdiff_t lines = std::ranges::count(text.substr(0, text.size() - 1), '\n') + 1;
  if (text.size() <= kLargestPathList && lines <= kMostListedPaths) return;
  throw sys::Error("--fromfile: {} is past the limit of {} lines or {} MiB", file, kMostListedPaths,
                   kLargestPathList >> 20U);
}

}  // namespace dirwatch
