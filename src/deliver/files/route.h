#pragma once

#include <optional>

#include "deliver/files/place.h"
#include "sys/path_walk.h"

namespace dirwatch::deliver {

/// With --follow, how a path below a PATH leads to its file. The symlinks are read, and the place
/// that they name is then opened with none followed. So what is said here of a Place stays true of
/// it, whatever is swapped meanwhile. Failures throw; a loop gives ELOOP.
class Route {
 public:
  /// The place that `relative` leads to from the PATH at `top`.
  static Place find(FileOps& files, const std::string& top, std::string_view relative);
  /// The same for a name in this route's directory. Empty if it leads nowhere, or in a cycle.
  std::optional<Place> find_child(Place child) const;

  /// The name of what it leads to, in the directory of its Place.
  std::string name() const { return real_ == "/" ? "." : std::string(sys::base_name(real_)); }
  /// The first symlink on the way that another user may have made; empty if there is none.
  const std::string& suspect() const { return suspect_; }
  /// Whether there is one, and `file` is neither in the PATH nor open to everyone all the way.
  bool lends(const sys::FileInfo& file) const;

 private:
  bool step(FileOps& files, sys::PathWalk& walk);
  bool is_exposed(FileOps& files, std::string link) const;
  bool is_inside(std::string_view real) const;
  Place open(FileOps& files, std::string path) &&;

  std::string real_;
  std::string suspect_;
  std::vector<std::string> tops_;   ///< The PATH, and where the links before `suspect_` have led.
  std::vector<std::string> above_;  ///< The directories on the way.
  bool is_reachable_ = false;       ///< Everyone may enter each directory above `real_`.
};

}  // namespace dirwatch::deliver
