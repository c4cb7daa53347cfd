#pragma once

#include <string>
#include <vector>

namespace dirwatch {

/// The lines of a --fromfile list, less blank ones, line ends and a byte order mark. `-` is stdin.
/// Throws if it cannot be read, is not such a list, or is too long.
std::vector<std::string> read_path_list(const std::string& file);

}  // namespace dirwatch
