#include "deliver/files/resolver.h"

#include "deliver/files/links.h"
#include "deliver/files/route.h"

namespace dirwatch::deliver {
namespace {

Descriptor enter(const Place& place, int flags, Resolver::Missing missing) {
  Descriptor directory = place.open(flags);
  if (directory.get() != -ENOENT || missing == Resolver::Missing::Fail) return directory;
  const int made = place.make_directory(0777);
  if (made != -EEXIST) checked(made, "cannot create {}", place.path);
  place.sync_directory();
  return place.open(flags);
}

}  // namespace

std::string_view Inputs::around(std::string_view path) const {
  for (; !paths.contains(path); path = sys::parent_of(path)) {
    if (path == "/") return {};
  }
  return path;
}

Place Resolver::source(const Change& file, Missing missing) {
  const std::string top(file.is_root ? file.directory() : file.root());
  if (inputs_->follows_links && !file.is_root) return Route::find(files_, top, file.below());
  // What leads to a PATH is up to the user, and so to the kernel, unless it lies in another PATH.
  if (!opened_.contains(top) && inputs_->around(sys::parent_of(top)).empty()) {
    remember(top, open_by_path(top));
  }
  return below(top, file.below(), missing);
}

Place Resolver::below(const std::string& top, std::string_view relative, Missing missing) {
  const std::string path = sys::descend(top, relative);
  if (path == top || sys::steps_up(relative)) {
    throw sys::Error("'{}' is not a name inside {}", relative, top);
  }
  if (sys::parent_of(path) == top) return {open_top(top, missing).directory, path};

  // The slash keeps a directory that was reached in this stricter way apart from a top.
  const std::string key(sys::directory_prefix(path));
  if (opened_.contains(key)) return {opened_.at(key).directory, path};
  Opened here = open_top(top, missing);
  const auto open = [&](const auto& above, const std::string& name, int flags) {
    here.real = sys::join(here.real, name);
    Descriptor next = enter({above, here.real}, flags, missing);
    const bool is_link = next.get() == -ENOTDIR && !files_.read_link(above->get(), name).empty();
    checked(is_link ? -ELOOP : next.get(), "cannot enter {}", here.real);
    return std::make_shared<const Descriptor>(std::move(next));
  };
  here.directory = sys::open_stepwise(here.directory, key.substr(top.size()), open);
  remember(key, here);
  return {here.directory, path};
}

void Resolver::check_destination(const std::string& top, std::string_view relative) {
  const std::string real_top = open_top(top, Missing::Create).real;
  const std::string real = sys::descend(real_top, relative);
  if (inputs_->around(real).size() >= real_top.size()) {
    throw sys::Error("{} would be a watched input", real);
  }
}

Place Resolver::destination(const std::string& top, std::string_view relative) {
  check_destination(top, relative);
  return below(top, relative, Missing::Create);
}

Resolver::Opened Resolver::open_top(const std::string& top, Missing missing) {
  if (const auto known = opened_.find(top); known != opened_.end()) return known->second;
  Opened here = open_by_path("/");
  examine(here, false);
  std::string typed = "/";
  sys::PathWalk walk("/", top);
  for (const std::string_view name : sys::split_path(top)) {
    typed = sys::join(typed, name);
    step(here, walk, missing, !inputs_->around(typed).empty());
  }
  remember(top, here);
  return here;
}

/// Takes `here` and the walk to where the next name leads. `in_input` is whether that name, as it
/// was typed, is a PATH or lies in one.
void Resolver::step(Opened& here, sys::PathWalk& walk, Missing missing, bool in_input) {
  const Place place{here.directory, sys::join(here.real, walk.step())};
  const bool was_mount = mounts_.has(place.path);
  Descriptor next = enter(place, kDirectoryOnly, was_mount ? Missing::Fail : missing);
  const int entered = next.get();
  if (next) {
    here.directory = std::make_shared<const Descriptor>(std::move(next));
    here.real = walk.path();
    return examine(here, in_input);
  }
  if (was_mount && entered == -ENOENT) throw MountGone(place.path);

  const Descriptor link = place.open(O_PATH | O_NOFOLLOW);
  if (link.stat().type != FileType::Symlink) checked(entered, "cannot enter {}", place.path);
  if (!walk.may_follow()) checked(-ELOOP, "cannot enter {}", place.path);
  // Who owns the link proves nothing, since others can rename one that dirwatch has made.
  if (here.is_exposed) {
    throw sys::Error("{} is a symlink where another user can write, and is not followed",
                     place.path);
  }
  // The links in /proc do not lead where their text says.
  if (sys::is_within(here.real, "/proc")) {
    here = {place.enter(O_PATH | O_DIRECTORY), place.path};
    checked(here.directory->get(), "cannot enter {}", place.path);
    return;
  }
  const std::string target = files_.read_link(link.get(), "");
  if (target.starts_with('/')) examine(here = open_by_path("/"), false);
  const size_t after_link = walk.names_left();
  walk.follow(target);
  while (walk.names_left() > after_link) step(here, walk, Missing::Fail, false);
  here.is_exposed = here.is_exposed || (in_input && is_open_to_others(here.directory->stat()));
}

/// Takes note of who can write in a directory on the way, and of whether a mount starts there.
void Resolver::examine(Opened& here, bool in_input) {
  const sys::FileInfo info = here.directory->stat();
  checked(-info.error, "cannot enter {}", here.real);
  const bool is_watched = in_input || !inputs_->around(here.real).empty();
  here.is_exposed = is_watched && (here.is_exposed || is_open_to_others(info));
  const bool starts_mount = info.starts_mount(std::exchange(here.device, info.device));
  if (!starts_mount && mounts_.has(here.real)) throw MountGone(here.real);
  if (starts_mount && here.real != "/") mounts_.add(here.real);
}

Resolver::Opened Resolver::open_by_path(const std::string& path) {
  const int fd =
      checked(files_.open(AT_FDCWD, path, O_PATH | O_DIRECTORY, 0), "cannot enter {}", path);
  return {std::make_shared<const Descriptor>(files_, fd), path};
}

void Resolver::remember(std::string path, const Opened& opened) {
  constexpr size_t kMaxOpened = 6;
  if (opened_.size() == kMaxOpened) forget();
  opened_.emplace(std::move(path), opened);
}

}  // namespace dirwatch::deliver
