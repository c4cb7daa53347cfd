#pragma once

#include <set>
#include <string>

namespace dirwatch::sys {

/// Whether files at `path` can change without this kernel knowing: a network or FUSE mount.
bool is_remote(const std::string& path);

std::set<std::string> mount_points();

}  // namespace dirwatch::sys
