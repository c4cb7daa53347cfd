#pragma once

#include "watch/tree/tree.h"

namespace dirwatch {

/// Remembers every mount point that was ever seen, and so sets Directory::mount_gone. An unmounted
/// one looks like an empty directory, and device numbers change from boot to boot, so only this
/// tells a lost mount from deleted files.
class Mounts {
 public:
  explicit Mounts(WatchListener& listener)
      : listener_(listener), points_(listener.recall_mounts()) {}

  /// Whether a place that is on the mount at `mount_point` once lay on another, further down.
  bool check(std::string_view real, const std::string& mount_point) {
    if (mount_point.size() > 1) remember(mount_point);
    for (; real.size() > std::max<size_t>(mount_point.size(), 1); real = sys::parent_of(real)) {
      if (points_.contains(std::string(real))) return true;
    }
    return false;
  }

  /// For a directory that has been listed. Parents must come first.
  void check(Directory& directory, const Listing& listing) {
    if (directory.parent == nullptr) return;
    if (const Link* link = directory.parent->link(directory.name)) {
      directory.mount_gone = link->mount_gone;
      return;
    }
    const bool starts_mount = listing.starts_mount || listing.device != directory.parent->device;
    if (listing.starts_mount) remember(directory.real_path());
    directory.mount_gone = !starts_mount && was_on_mount(directory);
  }

  /// Whether a sub-directory that starts no mount now, or is missing, lay on one that has gone.
  bool was_on_mount(const Directory& directory) const {
    return directory.parent->mount_gone ||
           (!points_.empty() && points_.contains(directory.real_path()));
  }

  /// Warns, once for each mount, that the files of this directory are being kept.
  void tell_of_loss(const Directory& directory) {
    const Directory* top = &directory;
    while (top->parent != nullptr && top->parent->mount_gone) top = top->parent;
    tell_of_loss(top->shown_path());
  }

  void tell_of_loss(const std::string& path) {
    if (told_.insert(path).second) {
      listener_.on_warning("the mount under " + path +
                           " is gone; its files are not taken as deleted");
    }
  }

  bool any_lost() const { return !told_.empty(); }

 private:
  void remember(const std::string& mount_point) {
    if (points_.insert(mount_point).second) listener_.on_mount(mount_point);
  }

  WatchListener& listener_;
  std::set<std::string> points_;
  std::set<std::string> told_;
};

}  // namespace dirwatch
