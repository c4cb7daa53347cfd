#include "watch/disk/location.h"

#include <algorithm>
#include <utility>

#include "model/stamp.h"
#include "sys/path_walk.h"

namespace dirwatch {
namespace {

/// A place on the way along a PATH.
struct Step {
  std::string path;
  std::string mount_point;
  sys::FileInfo info;
};

/// The first write below a directory of an overlayfs gives it a new birth time, which must not
/// look like a new directory. Any other keeps its inode and birth time while it is mounted.
uint64_t directory_identity(const sys::FileInfo& info, const FileSystem& file_system) {
  return file_system.identity == FileSystem::Identity::Inode ? info.inode
                                                             : Stamp::of(info).identity;
}

}  // namespace

Location locate(Kernel& kernel, const std::string& path) {
  Location location;
  auto file_system_of = [&, device = uint64_t{0},
                         known = FileSystem()](const Step& directory) mutable {
    if (std::exchange(device, directory.info.device) != directory.info.device)
      known = kernel.file_system(directory.path);
    return known;
  };
  sys::PathWalk walk("/", path);
  std::vector<Step> steps{{"/", "/", kernel.stat("/", sys::Follow::No)}};  // Down to where it is.
  while (walk.names_left() > 0) {
    const std::string name = walk.step();
    if (name == "..") {
      if (steps.size() > 1) steps.pop_back();
      continue;
    }
    const Step& here = steps.back();
    const bool is_last = walk.names_left() == 0;
    sys::FileInfo info = kernel.stat(walk.path(), sys::Follow::No);
    if ((is_last || info.error != 0) && kernel.refresh_names(here.path, file_system_of(here))) {
      info = kernel.stat(walk.path(), sys::Follow::No);
    }
    const bool is_anchor = is_last || info.type != FileType::Directory;
    if (is_anchor)
      location.anchors.push_back(
          {here.path, name, directory_identity(here.info, file_system_of(here))});
    if (info.type == FileType::Symlink && walk.may_follow()) {
      walk.follow(kernel.read_link(walk.path()));
      if (walk.path() == "/") steps.resize(1);
      continue;
    }
    steps.push_back(
        {walk.path(), info.starts_mount(here.info.device) ? walk.path() : here.mount_point, info});
    if (is_anchor) break;
  }

  const Step& last = steps.back();
  const sys::FileInfo info = kernel.stat(path, sys::Follow::Yes);
  // A bind mount keeps a deleted directory in sight, though nothing can arrive in it any more.
  const bool is_deleted =
      info.type == FileType::Directory && info.links == 0 && !kernel.file_system(path).is_remote;
  location.error = is_deleted ? ENOENT : info.error;
  location.real = location.error == 0 ? last.path : walk.whole_path();
  location.mount_point = last.mount_point;
  location.is_dangling = location.anchors.size() > 1 && sys::is_absent(location.error) &&
                         kernel.stat(path, sys::Follow::No).error == 0;
  if (location.error != 0) return location;
  location.is_special = info.type == FileType::Other;
  location.is_file = info.type != FileType::Directory;
  location.device = info.device;
  location.is_exported = std::ranges::any_of(steps, [&](const Step& step) {
    return (step.mount_point == last.mount_point || step.info.device == info.device) &&
           kernel.starts_export(step.info);
  });
  if (location.is_file) return location;
  location.identity = directory_identity(info, file_system_of({path, "", info}));
  // The links in /proc do not lead where their text says.
  if (info.inode != last.info.inode || info.device != last.info.device) location.real = path;
  return location;
}

WatchedLocation locate_and_watch(Kernel& kernel, const std::string& path, uint32_t file_mask,
                                 bool awaits_file) {
  // A change between looking and watching sends no event, so look until two looks agree. Should
  // they never, the next sync finds the difference.
  constexpr int kMaxLooks = 64;
  WatchedLocation found{locate(kernel, path)};
  for (int looks = 1;; ++looks) {
    const Location& at = found.location;
    for (const Anchor& anchor : at.anchors) {
      const bool holds_file = at.is_file ? &anchor == &at.anchors.back()
                                         : awaits_file && at.error == ENOENT &&
                                               sys::join(anchor.directory, anchor.name) == at.real;
      found.watches.push_back(
          {kernel.add_watch(anchor.directory, holds_file ? file_mask : kAnchorMask), anchor.name});
    }
    Location again = locate(kernel, path);
    if (again == found.location || looks == kMaxLooks) return found;
    found = {std::move(again)};
  }
}

}  // namespace dirwatch
