#include "watch/uploads.h"

#include <climits>

namespace dirwatch {

void Uploads::leave(Directory& top, uint32_t cookie) {
  if (std::exchange(cookie_, cookie) != cookie) paths_.clear();
  if (work_.holds.size() == 0) return;
  work_.inbox.pull();
  const size_t below_at = top.path().size();
  for (Directory* directory : top.subtree()) {
    for (const std::string& name : work_.holds.being_written(*directory)) {
      // A close that is already waiting will find no directory to be handled in.
      if (work_.inbox.has_close(*directory, name)) continue;
      paths_.insert(directory->path(name).substr(below_at));
    }
  }
}

void Uploads::arrive(Directory& top, uint32_t cookie) {
  if (cookie != cookie_) return;
  for (const std::string& below : paths_) {
    const std::string path = top.path(below);
    if (path.size() >= PATH_MAX || !top.root.scope->covers(top.root.below(path), false)) continue;
    Directory* directory = &top;
    for (const std::string_view name : sys::split_path(sys::directory_prefix(below))) {
      directory = &directory->child_or_new(name);
    }
    finisher_.hold(*directory, sys::base_name(below), EventKind::MovedTo).writing = true;
  }
}

}  // namespace dirwatch
