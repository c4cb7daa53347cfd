#pragma once

#include <set>
#include <string>
#include <vector>

#include "compat/messages.h"
#include "compat/options.h"

namespace dirwatch::compat {

/// What to watch. Paths stay as typed, and are compared as text.
struct Targets {
  std::vector<std::string> paths;
  std::set<std::string> excluded;  ///< The @paths, each ending in a slash.
};

/// Gathers the lines of --fromfile, then the operands. Throws if that leaves nothing to watch.
Targets read_targets(const Options& options, const Messages& messages);

inline std::string with_slash(const std::string& path) {
  return path.ends_with('/') ? path : path + '/';
}

}  // namespace dirwatch::compat
