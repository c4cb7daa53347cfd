#pragma once

#include <string>

#include "sys/fd.h"

namespace dirwatch::sys {

// On failure each result is empty and errno says why. A path that no socket can have throws.

/// A stream socket of mode 0600 that never blocks.
Fd listen_at(const std::string& path);
/// `type` is as for socket(2). A leading NUL names an abstract socket.
Fd connect_to(const std::string& path, int type);

}  // namespace dirwatch::sys
