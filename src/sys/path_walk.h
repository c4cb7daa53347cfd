#pragma once

#include <fcntl.h>

#include <string>
#include <string_view>
#include <vector>

#include "sys/error.h"
#include "sys/path.h"

namespace dirwatch::sys {

/// Goes along a path name by name, as the kernel does. It touches no disk: after each step, the
/// caller looks at path(), and decides whether a symlink there is to be followed.
class PathWalk {
 public:
  /// `start` has no symlink on its way, and `way` leads on from it.
  PathWalk(std::string_view start, std::string_view way) : path_(start) { put_ahead(way); }

  /// Where the walk has come to. Only its last name can be a symlink.
  const std::string& path() const { return path_; }
  size_t names_left() const { return ahead_.size(); }

  /// Goes on to the next name, which may be "..", and returns it.
  std::string step() {
    ensure(!ahead_.empty(), "a walk ends with its last name");
    std::string name = std::move(ahead_.back());
    ahead_.pop_back();
    path_ = name == ".." ? std::string(parent_of(path_)) : join(path_, name);
    return name;
  }

  /// Whether the kernel would follow one more symlink. Its limit is from path_resolution(7).
  bool may_follow() const { return links_ < 40; }

  /// Goes back to where the text of the symlink at path() starts, and puts its names next.
  void follow(std::string_view text) {
    ensure(may_follow(), "a walk ends at a loop of symlinks");
    ++links_;
    path_.resize(text.starts_with('/') ? 1 : parent_of(path_).size());
    put_ahead(text);
  }

  /// path(), and after it the names that are left.
  std::string whole_path() const {
    std::string path = path_;
    for (auto name = ahead_.rbegin(); name != ahead_.rend(); ++name) path = join(path, *name);
    return path;
  }

 private:
  void put_ahead(std::string_view way) {
    const std::vector<std::string_view> names = split_path(way);
    ahead_.insert(ahead_.end(), names.rbegin(), names.rend());
  }

  std::string path_;
  std::vector<std::string> ahead_;  ///< The next name is the last.
  int links_ = 0;
};

/// Opens the directory that `way` names below an open one. Others may swap names meanwhile, so each
/// name is opened from the directory before it, and no symlink is followed. `open(directory, name,
/// flags)` makes the call and may refuse its result. The first failure is returned.
template <typename Directory, typename Open>
Directory open_stepwise(Directory directory, std::string_view way, Open open) {
  for (const std::string_view name : split_path(way)) {
    if (!directory) break;
    directory = open(directory, std::string(name), O_PATH | O_DIRECTORY | O_NOFOLLOW);
  }
  return directory;
}

}  // namespace dirwatch::sys
