#pragma once

#include "sys/file.h"

namespace dirwatch::sys {

/// Whether this process is in a user namespace other than the first, as in a rootless container.
/// Neither CAP_LEASE nor the CAP_SYS_ADMIN that fanotify wants counts there.
inline bool is_in_user_namespace() {
  constexpr uint64_t kFirstNamespace = 0xeffffffd;  // The kernel's PROC_USER_INIT_INO.
  const FileInfo info = stat_path("/proc/self/ns/user", Follow::Yes);
  return info.error == 0 && info.inode != kFirstNamespace;
}

}  // namespace dirwatch::sys
