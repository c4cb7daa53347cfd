#include "sys/mount.h"

#include <linux/magic.h>
#include <mntent.h>
#include <sys/vfs.h>

#include <algorithm>
#include <array>
#include <climits>
#include <cstdint>
#include <memory>

namespace dirwatch::sys {
namespace {

// The values that older <linux/magic.h> lack are from statfs(2) and each file system's own header.
constexpr auto kRemoteFileSystems = std::to_array<uint32_t>({
    NFS_SUPER_MAGIC, SMB_SUPER_MAGIC, V9FS_MAGIC, AFS_SUPER_MAGIC, AFS_FS_MAGIC, CODA_SUPER_MAGIC,
    OCFS2_SUPER_MAGIC,
    0xff534d42,  // CIFS
    0xfe534d42,  // SMB2
    0x65735546,  // FUSE, virtiofs
    0x00c36400,  // Ceph
    0x01161970,  // GFS2
});

}  // namespace

bool is_remote(const std::string& path) {
  struct statfs info {};
  return ::statfs(path.c_str(), &info) == 0 &&
         std::ranges::count(kRemoteFileSystems, static_cast<uint32_t>(info.f_type)) > 0;
}

std::set<std::string> mount_points() {
  std::set<std::string> points;
  const std::unique_ptr<FILE, int (*)(FILE*)> table(::setmntent("/proc/self/mounts", "re"),
                                                    &::endmntent);
  mntent entry{};
  std::array<char, size_t{4} * PATH_MAX> line;
  while (table && ::getmntent_r(table.get(), &entry, line.data(), line.size()) != nullptr) {
    points.insert(entry.mnt_dir);
  }
  return points;
}

}  // namespace dirwatch::sys
