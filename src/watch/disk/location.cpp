#include "watch/disk/location.h"

#include <algorithm>
#include <utility>

#include "model/stamp.h"
#include "sys/path_walk.h"

namespace dirwatch {
namespace {

/// Walks along a PATH to learn what realpath(3) does not tell: the anchors and the mount point.
class Locator {
 public:
  Locator(Kernel& kernel, const std::string& path) : kernel_(kernel), walk_("/", path) {
    steps_.push_back({"/", "/", kernel.stat("/", sys::Follow::No)});
    while (walk_.names_left() > 0) {
      const std::string name = walk_.step();
      if (name == "..") {
        if (steps_.size() > 1) steps_.pop_back();
        continue;
      }
      const Step& here = steps_.back();
      const bool is_last = walk_.names_left() == 0;
      Step next = look();
      if ((is_last || next.info.error != 0) && refresh_names(here)) next = look();
      const bool is_anchor = is_last || next.info.type != FileType::Directory;
      if (is_anchor) anchors_.push_back({here.path, name, identity_of(here.path, here.info)});
      if (next.info.type == FileType::Symlink && walk_.may_follow()) {
        walk_.follow(kernel.read_link(next.path));
        if (walk_.path() == "/") steps_.resize(1);
        continue;
      }
      steps_.push_back(next);
      if (is_anchor) break;
    }
  }

  Location result(const std::string& path) && {
    const Step& last = steps_.back();
    sys::FileInfo info = kernel_.stat(path, sys::Follow::Yes);
    // A bind mount keeps a deleted directory in sight, though nothing can arrive in it any more.
    if (info.type == FileType::Directory && info.links == 0 &&
        !kernel_.file_system(path).is_remote) {
      info.error = ENOENT;
    }
    Location location{.error = info.error,
                      .real = last.path,
                      .mount_point = last.mount_point,
                      .anchors = std::move(anchors_)};
    if (info.error != 0) {
      location.real = walk_.whole_path();
      location.is_dangling = location.anchors.size() > 1 && sys::is_absent(info.error) &&
                             kernel_.stat(path, sys::Follow::No).error == 0;
      return location;
    }
    location.is_special = info.type == FileType::Other;
    location.is_file = info.type != FileType::Directory;
    location.device = info.device;
    location.is_exported = std::ranges::any_of(steps_, [&](const Step& step) {
      return (step.mount_point == last.mount_point || step.info.device == info.device) &&
             kernel_.starts_export(step.info);
    });
    if (location.is_file) return location;
    location.identity = identity_of(path, info);
    // The links in /proc do not lead where their text says.
    if (info.inode != last.info.inode || info.device != last.info.device) location.real = path;
    return location;
  }

 private:
  struct Step {
    std::string path;
    std::string mount_point;
    sys::FileInfo info;
  };

  /// The first write below a directory of an overlayfs gives it a new birth time, which must not
  /// look like a new directory. Any other keeps its inode and birth time while it is mounted.
  uint64_t identity_of(const std::string& directory, const sys::FileInfo& info) {
    const bool has_births = file_system_of(directory, info).identity != FileSystem::Identity::Inode;
    return has_births ? Stamp::of(info).identity : info.inode;
  }

  /// A client of a share believes for up to a minute that a name is there, or that it is not. It
  /// asks again once it has seen that the directory has changed. Returns whether it may have.
  bool refresh_names(const Step& directory) {
    return file_system_of(directory.path, directory.info).directory_times == sys::Cache::Bypass &&
           kernel_.stat(directory.path, sys::Follow::No, sys::Cache::Bypass).error == 0;
  }

  const FileSystem& file_system_of(const std::string& directory, const sys::FileInfo& info) {
    if (std::exchange(device_, info.device) != info.device) {
      file_system_ = kernel_.file_system(directory);
    }
    return file_system_;
  }

  Step look() const {
    const Step& here = steps_.back();
    const std::string& path = walk_.path();
    const sys::FileInfo info = kernel_.stat(path, sys::Follow::No);
    return {path, info.starts_mount(here.info.device) ? path : here.mount_point, info};
  }

  Kernel& kernel_;
  sys::PathWalk walk_;
  std::vector<Step> steps_;  ///< From the root down to where the walk is.
  std::vector<Anchor> anchors_;
  uint64_t device_ = 0;  ///< The one that `file_system_` is known for.
  FileSystem file_system_;
};

}  // namespace

Location locate(Kernel& kernel, const std::string& path) {
  return Locator(kernel, path).result(path);
}

WatchedLocation locate_and_watch(Kernel& kernel, const std::string& path, uint32_t file_mask) {
  // A change between looking and watching sends no event, so look until two looks agree. Should
  // they never, the next sync finds the difference.
  constexpr int kMaxLooks = 64;
  WatchedLocation found{locate(kernel, path)};
  for (int looks = 1;; ++looks) {
    for (const Anchor& anchor : found.location.anchors) {
      const bool holds_file = found.location.is_file && &anchor == &found.location.anchors.back();
      found.watches.push_back(
          kernel.add_watch(anchor.directory, holds_file ? file_mask : kAnchorMask));
    }
    Location again = locate(kernel, path);
    if (again == found.location || looks == kMaxLooks) return found;
    found.location = std::move(again);
    for (const int wd : std::exchange(found.watches, {})) found.spare_watches.push_back(wd);
  }
}

}  // namespace dirwatch
