#pragma once

#include <span>
#include <string>

#include "sys/file.h"

namespace dirwatch::sys {

/// As read_small_file(), if each of `users` could read it too: it and every directory on the way
/// are theirs or open to everyone. Groups do not count. The users are taken to have their way to
/// `home`, which has no symlinks. The error is EPERM if they could not.
FileText read_if_readable_by(std::span<const uint32_t> users, const std::string& path,
                             Follow follow, const std::string& home, size_t limit);

}  // namespace dirwatch::sys
