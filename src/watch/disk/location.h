#pragma once

#include <string>
#include <vector>

#include "model/open_files.h"
#include "watch/disk/kernel.h"

namespace dirwatch {

/// What a watched directory subscribes to. IN_MODIFY keeps the kernel from merging two closes.
/// Masks are only ever added to, since one directory can be both an anchor and watched.
constexpr uint32_t kNameEvents = IN_CREATE | IN_DELETE | IN_MOVE | IN_DELETE_SELF | IN_MOVE_SELF;
constexpr uint32_t kAnchorMask = kNameEvents | IN_ONLYDIR | IN_EXCL_UNLINK | IN_MASK_ADD;
constexpr uint32_t kContentMask = kAnchorMask | IN_CLOSE_WRITE | IN_MODIFY | IN_ATTRIB;
constexpr uint32_t content_mask(bool takes_files) {
  return kContentMask | (takes_files ? OpenFiles::kMask : 0);
}

/// A name that decides where a PATH leads: its last one, the first that is missing, or a symlink.
struct Anchor {
  std::string directory;
  std::string name;
  uint64_t identity = 0;  ///< The directory's.
  bool operator==(const Anchor&) const = default;
};

/// Where a PATH leads now. Replacing the file that a PATH names does not change its location.
struct Location {
  int error = ENOENT;
  bool is_file = false;      ///< Anything but a directory.
  bool is_special = false;   ///< A socket, FIFO or device.
  bool is_dangling = false;  ///< Missing, but its name is taken by a symlink.
  bool is_exported = false;  ///< An NFS server may start after dirwatch has.
  std::string real{};        ///< The path, with the symlinks resolved in as much as exists.
  std::string mount_point{};
  uint64_t device = 0;
  uint64_t identity = 0;
  std::vector<Anchor> anchors{};
  bool operator==(const Location&) const = default;
};

/// Walks along a PATH to learn what realpath(3) does not tell: the anchors and the mount point.
Location locate(Kernel& kernel, const std::string& path);

/// A location, and the watches that will tell when it changes.
struct WatchedLocation {
  Location location;
  /// For each anchor, with minus the errno value if it has none. Empty if none was asked for.
  std::vector<WatchedName> watches{};
};

/// The directory of a PATH that is a file gets `file_mask`. With `awaits_file`, so does that of one
/// that is missing, since the writes that follow its creation come sooner than any new watch.
WatchedLocation locate_and_watch(Kernel& kernel, const std::string& path,
                                 uint32_t file_mask = kContentMask, bool awaits_file = false);

}  // namespace dirwatch
