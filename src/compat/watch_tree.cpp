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

void WatchTree::read(KernelEvents& events) {
  inotify_.read(events);
  if (own_looks_.empty()) return;
  std::erase_if(events, [&](const sys::InotifyEvent& event) {
    if ((event.mask & kReads) == 0) return false;
    const auto look = own_looks_.find({event.wd, event.name});
    if (look == own_looks_.end() || (look->second & event.mask) == 0) return false;
    // One listing is any number of accesses.
    look->second &= ~(event.mask & kOpenAndClose);
    return true;
  });
  own_looks_.clear();
}

int WatchTree::acquire(const std::string& path, uint32_t extra_mask) {
  // Replacing the mask of a live watch, even by the same one, can lose events.
  return inotify_.add(path, mask_ | extra_mask | IN_MASK_ADD);
}

void WatchTree::insert(int wd, const Watch& watch) {
  if (watches_.try_emplace(wd, watch).second) children_[watch.place.parent].insert(wd);
}

void WatchTree::release(int wd) {
  if (wd > 0 && !watches_.contains(wd)) inotify_.remove(wd);
}

Watch* WatchTree::find(int wd) {
  const auto found = watches_.find(wd);
  return found == watches_.end() ? nullptr : &found->second;
}

int WatchTree::root_of(int wd) const {
  while (watches_.at(wd).place.parent != kNoParent) wd = watches_.at(wd).place.parent;
  return wd;
}

bool WatchTree::is_within(int wd, int top) const {
  while (wd != top && wd != kNoParent) wd = watches_.at(wd).place.parent;
  return wd == top;
}

std::string WatchTree::path(int wd, std::string text) const {
  text.clear();
  while (wd != kNoParent) {
    const Place& place = watches_.at(wd).place;
    if (place.parent != kNoParent) text.insert(0, 1, '/');
    text.insert(0, place.name);
    wd = place.parent;
  }
  return text;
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

/// A rename queues MOVED_FROM, then MOVED_TO if the destination is watched, then MOVE_SELF, all
/// while the old parent is locked. So by MOVE_SELF it is certain which directory moved, and whether
/// it left. Pairing the first two alone would need a timer, and would trust a name that may since
/// have passed to another directory.
bool WatchTree::follow_moves(const sys::InotifyEvent& event) {
  if (event.mask == (IN_MOVED_FROM | IN_ISDIR)) {
    latest_moves_[event.wd] = {event.name, event.cookie};
  } else if (event.mask == (IN_MOVED_TO | IN_ISDIR)) {
    for (auto& [parent, latest] : latest_moves_) {
      if (latest.cookie == event.cookie) latest.to = {event.wd, event.name};
    }
  } else if ((event.mask & IN_MOVE_SELF) != 0) {
    const Place& from = watches_.at(event.wd).place;
    const auto latest = latest_moves_.find(from.parent);
    if (latest == latest_moves_.end() || latest->second.name != from.name) return true;
    const Place to = latest_moves_.extract(latest).mapped().to;
    if (find(to.parent) == nullptr) return false;
    move(event.wd, to);
  }
  return true;
}

void WatchTree::move(int wd, Place to) {
  if (is_within(to.parent, wd)) return;
  children_[watches_.at(wd).place.parent].erase(wd);
  children_[to.parent].insert(wd);
  watches_.at(wd).place = std::move(to);
}

void WatchTree::remove(int wd) {
  // Children go first, so that none is made a root.
  std::vector<int> subtree{wd};
  for (size_t i = 0; i < subtree.size(); ++i) {
    for (const int child : children_[subtree[i]]) subtree.push_back(child);
  }
  for (; !subtree.empty(); subtree.pop_back()) {
    inotify_.remove(subtree.back());
    forget(subtree.back());
  }
}

void WatchTree::forget(int wd) {
  for (const int child : std::set(children_[wd])) move(child, {kNoParent, path(child)});
  children_[watches_.at(wd).place.parent].erase(wd);
  children_.erase(wd);
  latest_moves_.erase(wd);
  watches_.erase(wd);
}

void WatchTree::mark_all_unlisted() {
  for (auto& [wd, watch] : watches_) watch.is_listed = false;
  latest_moves_.clear();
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

}  // namespace dirwatch::compat
