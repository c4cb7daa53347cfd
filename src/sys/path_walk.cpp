#include "sys/path_walk.h"

#include "sys/error.h"

namespace dirwatch::sys {

std::string PathWalk::step() {
  ensure(!ahead_.empty(), "a walk ends with its last name");
  std::string name = std::move(ahead_.back());
  ahead_.pop_back();
  path_ = name == ".." ? std::string(parent_of(path_)) : join(path_, name);
  return name;
}

void PathWalk::follow(std::string_view text) {
  ensure(may_follow(), "a walk ends at a loop of symlinks");
  ++links_;
  path_.resize(text.starts_with('/') ? 1 : parent_of(path_).size());
  put_ahead(text);
}

std::string PathWalk::whole_path() const {
  std::string path = path_;
  for (auto name = ahead_.rbegin(); name != ahead_.rend(); ++name) path = join(path, *name);
  return path;
}

void PathWalk::put_ahead(std::string_view way) {
  const std::vector<std::string_view> names = split_path(way);
  ahead_.insert(ahead_.end(), names.rbegin(), names.rend());
}

}  // namespace dirwatch::sys
