#pragma once

#include <cstdint>
#include <set>
#include <string>

namespace dirwatch::sys {

enum class MountType : uint8_t {
  Local,
  Overlay,
  Fat,
  Fuse,
  Remote,  ///< A network or cluster mount; or statfs(2) failed, so it may be one.
};

/// The protocol by which other machines write to a directory, where it has rules of its own.
enum class Share : uint8_t { None, Nfs, Smb };

MountType mount_type(int fd);
MountType mount_type(const std::string& path);

inline bool is_remote(const std::string& path) {
  const MountType type = mount_type(path);
  return type == MountType::Fuse || type == MountType::Remote;
}

std::set<std::string> mount_points();

}  // namespace dirwatch::sys
