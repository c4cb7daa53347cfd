#include "sys/mount.h"

#include <linux/magic.h>
#include <mntent.h>
#include <sys/vfs.h>

#include <algorithm>
#include <array>
#include <climits>
#include <memory>

namespace dirwatch::sys {
namespace {

// The values that older <linux/magic.h> lack are from statfs(2) and each file system's own header.
// 9p also stands for the Windows drives of WSL 2, and for all that gVisor has from its host.
constexpr auto kRemoteFileSystems = std::to_array<uint32_t>({
    V9FS_MAGIC,        AFS_SUPER_MAGIC, AFS_FS_MAGIC,       CODA_SUPER_MAGIC,
    OCFS2_SUPER_MAGIC, NCP_SUPER_MAGIC, HOSTFS_SUPER_MAGIC,
    0x00c36400,  // Ceph
    0x01161970,  // GFS2
    0x0bd00bd0,  // Lustre
    0x47504653,  // GPFS
    0x19830326,  // BeeGFS
    0x18031977,  // WekaFS
    0xaad7aaea,  // PanFS
    0x20030528,  // OrangeFS
    0xbeefdead,  // StorNext
    0x013111a8,  // IBRIX
    0xa501fcf5,  // VxFS
    0x61636673,  // ACFS
    0x786f4256,  // VirtualBox shared folders
    0xbacbacbc,  // VMware shared folders
    0x7c7c6673,  // Parallels shared folders
    0x53464846,  // WSL 1
});
constexpr uint32_t kFuse = 0x65735546;       // virtiofs too
constexpr uint32_t kFakeowner = 0x6a656a63;  // Docker Desktop lays it over virtiofs.
constexpr uint32_t kExfat = 0x2011bab0;
constexpr uint32_t kCifs = 0xff534d42;
constexpr uint32_t kSmb2 = 0xfe534d42;

Mount mount_from(const struct statfs& info) {
  const auto magic = static_cast<uint32_t>(info.f_type);
  if (magic == kFuse || magic == kFakeowner) return {MountType::Fuse};
  if (magic == OVERLAYFS_SUPER_MAGIC) return {MountType::Overlay};
  if (magic == MSDOS_SUPER_MAGIC || magic == kExfat) return {MountType::Fat};
  if (magic == NFS_SUPER_MAGIC) return {MountType::Remote, Share::Nfs};
  if (magic == SMB_SUPER_MAGIC || magic == kCifs || magic == kSmb2) {
    return {MountType::Remote, Share::Smb};
  }
  return {std::ranges::count(kRemoteFileSystems, magic) > 0 ? MountType::Remote : MountType::Local};
}

}  // namespace

Mount mount_of(int fd) {
  struct statfs info {};
  return ::fstatfs(fd, &info) == 0 ? mount_from(info) : Mount{};
}

Mount mount_of(const std::string& path) {
  struct statfs info {};
  return ::statfs(path.c_str(), &info) == 0 ? mount_from(info) : Mount{};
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
