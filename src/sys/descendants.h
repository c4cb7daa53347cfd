#pragma once

#include <sys/types.h>

#include <vector>

namespace dirwatch::sys {

/// The children of all the threads of a process, zombies too.
std::vector<pid_t> children_of(pid_t parent);

/// The processes below this one that are still in its session, which a daemon is not. The children
/// in `spared` are left out, with all below them.
std::vector<pid_t> descendants_in_session(const std::vector<pid_t>& spared);

}  // namespace dirwatch::sys
