#pragma once

#include <cerrno>
#include <cstdint>
#include <optional>
#include <string>

#include "sys/clock.h"
#include "sys/fd.h"

namespace dirwatch::sys {

enum class FileType : uint8_t { File, Symlink, Directory, Other };
enum class Follow : bool { No, Yes };
/// NFS and FUSE answer from a cache for some seconds. Bypassing it costs a request to the server.
enum class Cache : bool { Use, Bypass };

/// Who may do what with a file.
struct Access {
  uint32_t permissions = 0;
  uint32_t owner = 0;
  uint32_t group = 0;
  bool operator==(const Access&) const = default;
};

/// What statx(2) says of a file. Nothing else is valid when `error` is set.
struct FileInfo {
  int error = 0;
  FileType type = FileType::Other;
  std::optional<bool> is_mount_root{};  ///< May be unknown before Linux 5.8.
  uint32_t permissions = 0;
  uint32_t links = 0;
  uint32_t owner = 0;
  uint32_t group = 0;
  uint64_t device = 0;
  uint64_t inode = 0;
  uint64_t size = 0;
  uint64_t holes = 0;  ///< How much of that takes no room on the disk.
  WallTime mtime{};
  WallTime ctime{};
  WallTime birth{};  ///< The epoch, where the file system keeps none.

  Access access() const { return {permissions, owner, group}; }
  /// Empty and with mode 000, as tar leaves a file where it will put a link at the end.
  bool is_placeholder() const { return type == FileType::File && size == 0 && permissions == 0; }
  bool starts_mount(uint64_t parent_device) const {
    return is_mount_root.value_or(type == FileType::Directory && device != parent_device);
  }
};

FileType type_of(uint32_t mode);
/// Throws if the kernel cannot answer the calls below in full.
void require_statx();
FileInfo stat_at(int directory, const char* name, Follow follow, Cache cache = Cache::Use);
FileInfo stat_path(const std::string& path, Follow follow, Cache cache = Cache::Use);
FileInfo stat_fd(int fd, Cache cache = Cache::Use);

/// Whether an errno value means that nothing is at the path, rather than that it cannot be seen.
inline bool is_absent(int error) {
  return error == ENOENT || error == ENOTDIR;
}

Fd open_to_read(const char* name, Follow follow, int directory = AT_FDCWD);
/// All of a small file; EFBIG if it has more than `limit` bytes. Anything but a regular file has no
/// text, and is not opened.
FileText read_small_file(const std::string& path, Follow follow, size_t limit);

enum class Writer : uint8_t { None, Present, Unknown };

struct Probe {
  Writer writer = Writer::Unknown;
  FileInfo info;  ///< Read while no writer could open the file, if `writer` is None.
  /// On SMB: someone else may have it open, to read or to write. Empty if that was not asked.
  std::optional<bool> may_be_open{};
};

/// Asks whether any process has the file open for writing, by taking a read lease for a moment.
/// Only its owner and root get an answer. Only regular files are opened, and all others have no
/// writer. SIGIO must be ignored. On a network or FUSE mount the answer means nothing.
/// `known` is what a look at the name has just given, if there has been one.
Probe probe_writer(const char* name, Follow follow, int directory = AT_FDCWD,
                   const FileInfo* known = nullptr);

}  // namespace dirwatch::sys
