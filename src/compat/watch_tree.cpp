#include "compat/watch_tree.h"

#include "sys/error.h"

namespace dirwatch::compat {

WatchTree::WatchTree(uint32_t mask) : mask_(mask) {
  if (const int error = inotify_.error()) {
    throw sys::Error("Couldn't initialize inotify: {}{}", sys::describe(error),
                     error == EMFILE
                         ? "\nTry increasing the value of /proc/sys/fs/inotify/max_user_instances"
                         : "");
  }
}

WatchTree::~WatchTree() {
  // Closing an instance that still has watches takes the kernel several milliseconds.
  for (const auto& [wd, watch] : watches_) inotify_.remove(wd);
}

int WatchTree::acquire(const std::string& path, uint32_t extra_mask) {
  // Replacing the mask of a live watch, even by the same one, can lose events.
  return inotify_.add(path, mask_ | extra_mask | IN_MASK_ADD);
}

void WatchTree::insert(int wd, const Watch& watch) {
  if (watches_.try_emplace(wd, watch).second) link(wd);
}

void WatchTree::release(int wd) {
  if (wd > 0 && !watches_.contains(wd)) inotify_.remove(wd);
}

Watch* WatchTree::find(int wd) {
  const auto found = watches_.find(wd);
  return found == watches_.end() ? nullptr : &found->second;
}

std::vector<int> WatchTree::roots() const {
  std::vector<int> found;
  for (const auto& [wd, watch] : watches_) {
    if (watch.place.parent == kNoParent) found.push_back(wd);
  }
  return found;
}

int WatchTree::root_of(int wd) const {
  while (watches_.at(wd).place.parent != kNoParent) wd = watches_.at(wd).place.parent;
  return wd;
}

bool WatchTree::is_within(int wd, int top) const {
  while (wd != top && wd != kNoParent) wd = watches_.at(wd).place.parent;
  return wd == top;
}

std::string WatchTree::path(int wd) const {
  std::string text;
  write_path(wd, text);
  return text;
}

void WatchTree::write_path(int wd, std::string& text) const {
  text.clear();
  while (wd != kNoParent) {
    const Place& place = watches_.at(wd).place;
    if (place.parent != kNoParent) text.insert(0, 1, '/');
    text.insert(0, place.name);
    wd = place.parent;
  }
}

std::string WatchTree::path(const Place& place) const {
  return place.parent == kNoParent ? place.name : path(place.parent) + place.name + '/';
}

int WatchTree::directory_at(const std::string& path) {
  // Descriptors are a better identity than inode numbers, which are reused at once.
  const int wd = acquire(path, IN_ONLYDIR);
  release(wd);
  return watches_.contains(wd) ? wd : 0;
}

void WatchTree::move(int wd, Place to) {
  if (is_within(to.parent, wd)) return;
  unlink(wd);
  watches_.at(wd).place = std::move(to);
  link(wd);
}

void WatchTree::remove(int wd) {
  unlink(wd);
  for (std::vector<int> left{wd}; !left.empty();) {
    const auto removed = watches_.extract(left.back());
    left.pop_back();
    left.insert(left.end(), removed.mapped().children.begin(), removed.mapped().children.end());
    inotify_.remove(removed.key());
  }
}

void WatchTree::forget(int wd) {
  for (const int child : watches_.at(wd).children) {
    watches_.at(child).place = {kNoParent, path(child)};
  }
  unlink(wd);
  watches_.erase(wd);
}

void WatchTree::mark_all_unlisted() {
  for (auto& [wd, watch] : watches_) watch.is_listed = false;
}

void WatchTree::remove_unlisted() {
  std::vector<int> gone;
  for (const auto& [wd, watch] : watches_) {
    const Watch* parent = find(watch.place.parent);
    if (!watch.is_listed && parent != nullptr && parent->is_listed) gone.push_back(wd);
  }
  for (const int wd : gone) {
    if (watches_.contains(wd)) remove(wd);
  }
}

void WatchTree::link(int wd) {
  if (Watch* parent = find(watches_.at(wd).place.parent)) parent->children.insert(wd);
}

void WatchTree::unlink(int wd) {
  if (Watch* parent = find(watches_.at(wd).place.parent)) parent->children.erase(wd);
}

}  // namespace dirwatch::compat
