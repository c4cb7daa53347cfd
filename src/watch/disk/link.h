#pragma once

#include <memory>
#include <string>
#include <vector>

#include "model/stamp.h"
#include "watch/disk/kernel.h"

namespace dirwatch {

struct Directory;

/// A symlink to a directory, as one step of the way from a PATH down to a directory.
struct Detour {
  size_t prefix_size = 0;  ///< Of the link's path, with a slash after it.
  // These two have no symlinks in them.
  std::string from;  ///< The directory that holds the link.
  std::string to;
  std::shared_ptr<const Detour> outer;  ///< The link before it on the way, if there is one.

  /// The place of a path that has no further link after this one.
  std::string real_path_of(std::string_view path) const;
  /// Whether the way from the PATH at `top` to this link has been in the directory at `real`.
  bool has_passed(std::string_view real, std::string_view top) const;
};

/// A symlink below a PATH, with --follow. What it leads to is in the tree under the link's name, as
/// an ordinary file or sub-directory. This is the rest: how it gets there.
struct Link {
  /// Where it leads. Replacing the file there does not change that.
  struct Target {
    /// ELOOP also for a directory that holds the link. Below a link, a plain directory can be such
    /// a one too, and then it has a Link of its own.
    int error = ENOENT;
    FileType type = FileType::Other;
    std::string real{};  ///< The path, with the symlinks resolved in as much as exists.
    std::string mount_point{};
    uint64_t device = 0;
    uint64_t identity = 0;  ///< Of a directory.
    bool operator==(const Target&) const = default;
  };

  Target target{};
  std::shared_ptr<const Detour> detour{};  ///< Null unless it leads to a directory.
  std::vector<WatchedName> steps{};        ///< The names on the way.
  /// The last step is a file, or will be one, so its events are the link's.
  bool ends_at_file = false;
  bool is_watched = false;  ///< Every change on the way sends an event.

  // The rest is kept by the LinkTable.
  Directory* holder = nullptr;
  std::string name{};
  std::string real{};   ///< The place of the link itself.
  uint64_t serial = 0;  ///< 0 while it waits to be followed again.
  bool mount_gone = false;

  bool is_unreadable() const {
    return target.error != 0 && target.error != ELOOP && !sys::is_absent(target.error);
  }
};

}  // namespace dirwatch
