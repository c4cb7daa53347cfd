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

struct Mount {
  MountType type = MountType::Remote;
  Share share = Share::None;

  bool is_remote() const { return type == MountType::Fuse || type == MountType::Remote; }
};

Mount mount_of(int fd);
Mount mount_of(const std::string& path);

std::set<std::string> mount_points();

}  // namespace dirwatch::sys
