#include "watch/roots/mounts.h"

namespace dirwatch {

void Mounts::check(Root& root) {
  const Location& location = root.location;
  root.top.mount_gone = false;
  for (std::string_view path = location.real; path.size() > location.mount_point.size();
       path = sys::parent_of(path)) {
    if (points_.contains(std::string(path))) root.top.mount_gone = true;
  }
  if (location.mount_point != "/") remember(location.mount_point);
}

void Mounts::check(Directory& directory, const Listing& listing) {
  if (directory.parent == nullptr) return;
  const bool starts_mount = listing.starts_mount || listing.device != directory.parent->device;
  directory.mount_gone = !starts_mount && directory.parent->mount_gone;
  if (!starts_mount && points_.empty()) return;
  const std::string real = directory.root.real_path_of(sys::parent_of(listing.prefix));
  if (listing.starts_mount) {
    remember(real);
  } else if (!starts_mount && points_.contains(real)) {
    directory.mount_gone = true;
  }
}

void Mounts::check_absent(Directory& directory) const {
  if (directory.parent == nullptr || points_.empty()) return;
  directory.mount_gone = directory.parent->mount_gone ||
                         points_.contains(directory.root.real_path_of(directory.shown_path()));
}

void Mounts::remember(const std::string& mount_point) {
  if (points_.insert(mount_point).second) listener_.on_mount(mount_point);
}

void Mounts::tell_of_loss(const Directory& directory) {
  const Directory* top = &directory;
  while (top->parent != nullptr && top->parent->mount_gone) top = top->parent;
  if (told_.insert(top->shown_path()).second) {
    listener_.on_warning("the mount under " + top->shown_path() +
                         " is gone; its files are not taken as deleted");
  }
}

}  // namespace dirwatch
