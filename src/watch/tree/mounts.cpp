#include "watch/tree/mounts.h"

namespace dirwatch {

bool Mounts::check(std::string_view real, const std::string& mount_point) {
  if (mount_point.size() > 1) remember(mount_point);
  for (; real.size() > std::max<size_t>(mount_point.size(), 1); real = sys::parent_of(real)) {
    if (points_.contains(std::string(real))) return true;
  }
  return false;
}

void Mounts::check(Directory& directory, const Listing& listing) {
  if (directory.parent == nullptr) return;
  if (const Link* link = directory.parent->link(directory.name)) {
    directory.mount_gone = link->mount_gone;
    return;
  }
  const bool starts_mount = listing.starts_mount || listing.device != directory.parent->device;
  if (listing.starts_mount) remember(directory.real_path());
  directory.mount_gone = !starts_mount && was_on_mount(directory);
}

bool Mounts::was_on_mount(const Directory& directory) const {
  return directory.parent->mount_gone ||
         (!points_.empty() && points_.contains(directory.real_path()));
}

void Mounts::remember(const std::string& mount_point) {
  if (points_.insert(mount_point).second) listener_.on_mount(mount_point);
}

void Mounts::tell_of_loss(const Directory& directory) {
  const Directory* top = &directory;
  while (top->parent != nullptr && top->parent->mount_gone) top = top->parent;
  tell_of_loss(top->shown_path());
}

void Mounts::tell_of_loss(const std::string& path) {
  if (told_.insert(path).second) {
    listener_.on_warning("the mount under " + path +
                         " is gone; its files are not taken as deleted");
  }
}

}  // namespace dirwatch
