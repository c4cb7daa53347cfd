#include "sys/file.h"

#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>

#include <algorithm>

#include "sys/error.h"

namespace dirwatch::sys {
namespace {

/// Nanoseconds since 1970 reach from 1678 to 2262; a time outside that is taken as the limit.
WallTime to_wall_time(const statx_timestamp& time) {
  constexpr int64_t kLimit = Duration::max() / 1s - 1;
  return WallTime(std::chrono::seconds(std::clamp<int64_t>(time.tv_sec, -kLimit, kLimit)) +
                  Duration(time.tv_nsec));
}

/// Before Linux 5.8, statx(2) does not tell, and a bind mount has the device of its parent. But
/// rename(2) gives EXDEV across any two mounts, before it finds that "." cannot be renamed.
bool starts_mount(int directory, const char* name) {
  const std::string path = *name != '\0' ? name : ".";
  return ::renameat(directory, (path + "/.").c_str(), directory, (path + "/../.").c_str()) != 0 &&
         errno == EXDEV;
}

FileInfo stat_with(int directory, const char* name, int flags, Cache cache) {
  if (cache == Cache::Bypass) flags |= AT_STATX_FORCE_SYNC;
  struct statx raw;
  if (::statx(directory, name, flags, STATX_BASIC_STATS | STATX_BTIME, &raw) != 0) {
    return {.error = errno};
  }
  std::optional<bool> is_mount_root;
  if ((raw.stx_attributes_mask & STATX_ATTR_MOUNT_ROOT) != 0) {
    is_mount_root = (raw.stx_attributes & STATX_ATTR_MOUNT_ROOT) != 0;
  } else if (S_ISDIR(raw.stx_mode) && starts_mount(directory, name)) {
    is_mount_root = true;
  }
  return {.type = type_of(raw.stx_mode),
          .is_mount_root = is_mount_root,
          .permissions = raw.stx_mode & 07777U,
          .links = raw.stx_nlink,
          .owner = raw.stx_uid,
          .group = raw.stx_gid,
          .device = makedev(raw.stx_dev_major, raw.stx_dev_minor),
          .inode = raw.stx_ino,
          .size = raw.stx_size,
          .holes = raw.stx_size - std::min(raw.stx_size, raw.stx_blocks * S_BLKSIZE),
          .mtime = to_wall_time(raw.stx_mtime),
          .ctime = to_wall_time(raw.stx_ctime),
          .birth = (raw.stx_mask & STATX_BTIME) != 0 ? to_wall_time(raw.stx_btime) : WallTime{}};
}

}  // namespace

FileType type_of(uint32_t mode) {
  if (S_ISREG(mode)) return FileType::File;
  if (S_ISDIR(mode)) return FileType::Directory;
  return S_ISLNK(mode) ? FileType::Symlink : FileType::Other;
}

/// The C library would fall back on stat(2), which cannot get past a cache, so this asks the
/// kernel.
void require_statx() {
  struct statx raw;
  if (::syscall(SYS_statx, AT_FDCWD, "/", AT_STATX_DONT_SYNC, 0, &raw) == 0) return;
  throw Error(
      "cannot call statx: {} (it takes Linux 4.11 or later, and no sandbox that forbids it)",
      describe(errno));
}

FileInfo stat_at(int directory, const char* name, Follow follow, Cache cache) {
  return stat_with(directory, name,
                   follow == Follow::Yes ? 0 : AT_SYMLINK_NOFOLLOW | AT_NO_AUTOMOUNT, cache);
}

FileInfo stat_path(const std::string& path, Follow follow, Cache cache) {
  return stat_at(AT_FDCWD, path.c_str(), follow, cache);
}

FileInfo stat_fd(int fd, Cache cache) {
  return stat_with(fd, "", AT_EMPTY_PATH, cache);
}

Fd open_to_read(const char* name, Follow follow, int directory) {
  constexpr int kFlags = O_RDONLY | O_NONBLOCK | O_CLOEXEC | O_NOCTTY;
  return Fd(::openat(directory, name, kFlags | (follow == Follow::Yes ? 0 : O_NOFOLLOW)));
}

FileText read_small_file(const std::string& path, Follow follow, size_t limit) {
  const FileInfo info = stat_path(path, follow);
  if (info.type != FileType::File) return {info.error};
  const Fd file = open_to_read(path.c_str(), follow);
  if (!file) return {errno};
  return info.size > limit ? FileText{EFBIG} : read_all(file, limit);
}

Probe probe_writer(const char* name, Follow follow, int directory, const FileInfo* known) {
  const FileInfo info = known != nullptr ? *known : stat_at(directory, name, follow);
  if (info.error != 0 || info.type != FileType::File) return {Writer::None, info};
  const Fd file = open_to_read(name, follow, directory);
  // Only another process's write lease, such as Samba takes for an upload, makes this open wait.
  if (!file && errno == EWOULDBLOCK) return {Writer::Present, info};
  if (!file) return {Writer::Unknown, stat_at(directory, name, follow)};
  if (::fcntl(file.get(), F_SETLEASE, F_RDLCK) != 0) {
    return {errno == EAGAIN ? Writer::Present : Writer::Unknown, info};
  }
  const Probe probe{Writer::None, stat_fd(file.get())};
  // Closing is not enough: a child being started may hold a copy of the descriptor.
  ::fcntl(file.get(), F_SETLEASE, F_UNLCK);
  return probe;
}

}  // namespace dirwatch::sys
