#pragma once

#include "run/pipeline.h"

namespace dirwatch {

// The words for what a run leaves undone.

/// Counts and names the files that the watcher has not reported. Empty if there are none.
std::string held_files_text(const Watcher& watcher);

/// What was lacking in a run that ends with status 2.
struct Lack {
  std::string text;
  std::string hint;  ///< May be empty.
};
Lack lack_of(const Config& config, const Pipeline& pipeline);

/// As a user would type it: "5m", "1.5s", "50ms".
std::string duration_text(Duration duration);

}  // namespace dirwatch
