#include "deliver/files/route.h"

#include <sys/stat.h>

#include <algorithm>

#include "deliver/files/links.h"

namespace dirwatch::deliver {

Place Route::find(FileOps& files, const std::string& top, std::string_view relative) {
  Route route;
  route.real_ = route.tops_.emplace_back(files.real_path(top));
  // A PATH that goes through /proc can lead to a place that has no path here.
  const sys::FileInfo typed = files.stat(AT_FDCWD, top, sys::Follow::Yes);
  const sys::FileInfo real = files.stat(AT_FDCWD, route.real_, sys::Follow::No);
  if ((typed.inode != real.inode || typed.device != real.device) && sys::is_within(top, "/proc")) {
    checked(-EPERM, "cannot follow {}", top);
  }
  for (sys::PathWalk walk(route.real_, relative); walk.names_left() > 0;) {
    route.above_.push_back(route.real_);
    route.step(files, walk);
  }
  return std::move(route).open(files, sys::join(top, relative));
}

std::optional<Place> Route::find_child(Place child) const {
  FileOps& files = child.files();
  Route route = *this;
  route.above_.push_back(real_);
  try {
    sys::PathWalk walk(real_, child.name());
    const bool is_link = route.step(files, walk);
    if (std::ranges::count(route.above_, route.real_) > 0) return std::nullopt;
    if (is_link) {
      child = std::move(route).open(files, child.path);
      child.look();
      return child;
    }
  } catch (const FileError& error) {
    if (!is_dead_end(error.code)) throw;
    return std::nullopt;
  }
  route.is_reachable_ = is_reachable_ && (child.directory->stat().permissions & S_IXOTH) != 0;
  child.route = std::make_shared<const Route>(std::move(route));
  return child;
}

/// Takes the walk to where its next name leads. Returns whether that name is a symlink.
bool Route::step(FileOps& files, sys::PathWalk& walk) {
  walk.step();
  real_ = walk.path();
  const std::string text = files.read_link(AT_FDCWD, real_);
  if (text.empty()) return false;
  if (!walk.may_follow()) checked(-ELOOP, "cannot follow {}", real_);
  // The links in /proc do not lead where their text says.
  if (sys::is_within(real_, "/proc")) checked(-EPERM, "cannot follow {}", real_);
  if (suspect_.empty() && is_exposed(files, real_)) suspect_ = real_;
  const bool is_below_path = is_inside(real_);
  const size_t after_link = walk.names_left();
  walk.follow(text);
  while (walk.names_left() > after_link) step(files, walk);
  real_ = walk.path();
  if (suspect_.empty() && is_below_path) tops_.push_back(real_);
  return true;
}

/// Whoever can write in a directory can rename a closed one into it, so below a PATH all the
/// directories count.
bool Route::is_exposed(FileOps& files, std::string link) const {
  do {
    link.resize(sys::parent_of(link).size());
    if (is_open_to_others(files.stat(AT_FDCWD, link, sys::Follow::No))) return true;
  } while (link != "/" && is_inside(sys::parent_of(link)));
  return false;
}

bool Route::is_inside(std::string_view real) const {
  return std::ranges::any_of(tops_, [&](const auto& top) { return sys::is_within(real, top); });
}

Place Route::open(FileOps& files, std::string path) && {
  is_reachable_ = true;
  const auto enter = [&](const Descriptor& above, const std::string& name, int flags) {
    Descriptor next(files, files.open(above.get(), name, flags, 0));
    checked(next.get(), "cannot enter {}", sys::parent_of(real_));
    is_reachable_ = is_reachable_ && (next.stat().permissions & S_IXOTH) != 0;
    return next;
  };
  const int root = checked(files.open(AT_FDCWD, "/", kDirectoryOnly, 0), "cannot enter /");
  Descriptor directory = sys::open_stepwise(Descriptor(files, root), sys::parent_of(real_), enter);
  return {std::make_shared<const Descriptor>(std::move(directory)), std::move(path),
          std::make_shared<const Route>(std::move(*this))};
}

bool Route::lends(const sys::FileInfo& file) const {
  return !suspect_.empty() && !(is_reachable_ && is_open_to_all(real_, file)) && !is_inside(real_);
}

}  // namespace dirwatch::deliver
