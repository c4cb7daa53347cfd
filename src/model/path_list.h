#pragma once

#include <algorithm>
#include <string>

#include "sys/error.h"

namespace dirwatch {

// The limits on a list for --fromfile, in both modes.
constexpr ptrdiff_t kMostListedPaths = 1'000'000;
constexpr size_t kLargestPathList = size_t{64} << 20U;

inline bool has_too_many_paths(std::string_view list) {
  return std::ranges::count(list.substr(0, list.size() - 1), '\n') >= kMostListedPaths;
}

[[noreturn]] inline void refuse_path_list(std::string_view file) {
  throw sys::Error("--fromfile: {} is past the limit of {} lines or {} MiB", file, kMostListedPaths,
                   kLargestPathList >> 20U);
}

}  // namespace dirwatch
