#pragma once

#include "deliver/files/known_mounts.h"
#include "deliver/files/place.h"
#include "model/change.h"
#include "sys/path_walk.h"

namespace dirwatch::deliver {

/// The PATHs, both as typed and without symlinks.
struct Inputs {
  std::set<std::string, std::less<>> paths{};
  bool follows_links = false;
  bool meets_destination = false;  ///< One of them holds a destination, or lies in one.

  /// The innermost PATH that is `path` or holds it; empty if there is none.
  std::string_view around(std::string_view path) const;
};

/// The way to a destination leads under the point of a mount that has gone.
struct MountGone : FileError {
  explicit MountGone(const std::string& point)
      : FileError(ENODEV, sys::formatted("the mount at {} is gone", point)) {}
};

/// Finds places without being led astray by whoever can write in a PATH. It keeps the last few
/// directories open, so it is for one job, and for one stretch without a command. Failures throw.
class Resolver {
 public:
  enum class Missing : bool { Fail, Create };

  Resolver(FileOps& files, std::shared_ptr<const Inputs> inputs, KnownMounts& mounts)
      : files_(files), inputs_(std::move(inputs)), mounts_(mounts) {}

  /// No symlink below the PATH is followed: one on the way gives ELOOP. With --follow, all are.
  Place source(const Change& file, Missing missing = Missing::Fail);
  /// No symlink below `top` is followed. One on the way to `top` that lies in a PATH is followed
  /// only if no other user could have put it there. A mount on that way that has gone gives
  /// MountGone.
  Place below(const std::string& top, std::string_view relative, Missing missing = Missing::Fail);
  /// Makes `top`, and throws if a file of that name in it would be a watched input.
  void check_destination(const std::string& top, std::string_view relative);
  /// Checks that, and makes the directories on the way.
  Place destination(const std::string& top, std::string_view relative);

  const Inputs& inputs() const { return *inputs_; }
  /// Closes the directories, so that the next places are found afresh.
  void forget() { opened_.clear(); }

 private:
  struct Opened {
    std::shared_ptr<const Descriptor> directory;
    std::string real;
    uint64_t device = 0;
    bool is_exposed = false;  ///< Another user can write here, or above here in a PATH.
  };

  Opened open_top(const std::string& top, Missing missing);
  void step(Opened& here, sys::PathWalk& walk, Missing missing, bool in_input);
  void examine(Opened& here, bool in_input);
  Opened open_by_path(const std::string& path);
  void remember(std::string path, const Opened& opened);

  FileOps& files_;
  std::shared_ptr<const Inputs> inputs_;
  KnownMounts& mounts_;
  std::map<std::string, Opened> opened_;
};

}  // namespace dirwatch::deliver
