// Preloaded, this lets a file keep its identity in an archive. Whatever its group may read and
// others may not gets its mode as its inode number, and a fixed birth time.

#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

extern "C" int statx(int dirfd, const char* path, int flags, unsigned mask,
                     struct statx* buf) noexcept {
  const auto result = static_cast<int>(::syscall(SYS_statx, dirfd, path, flags, mask, buf));
  if (result == 0 && (buf->stx_mode & (S_IRGRP | S_IROTH)) == S_IRGRP) {
    buf->stx_ino = buf->stx_mode;
    buf->stx_mask |= STATX_BTIME;
    buf->stx_btime = {};
    buf->stx_btime.tv_sec = 1'000'000'000;
  }
  return result;
}
