// Preloaded, this makes statx(2) answer as it did before Linux 5.8.

#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

extern "C" int statx(int dirfd, const char* path, int flags, unsigned mask,
                     struct statx* buf) noexcept {
  const auto result = static_cast<int>(::syscall(SYS_statx, dirfd, path, flags, mask, buf));
  buf->stx_attributes &= ~__u64{STATX_ATTR_MOUNT_ROOT};
  buf->stx_attributes_mask &= ~__u64{STATX_ATTR_MOUNT_ROOT};
  return result;
}
