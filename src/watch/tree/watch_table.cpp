#include "watch/tree/watch_table.h"

#include <algorithm>
#include <utility>

#include "sys/ensure.h"

namespace dirwatch {

WatchTable::~WatchTable() {
  sweep();
  for (const auto& [wd, users] : users_) kernel_.remove_watch(wd);
}

void WatchTable::bind(Directory& directory, int wd) {
  wd = std::max(wd, 0);
  if (directory.wd == wd) return;
  // A PATH that is a file hears of it through its last anchor.
  const bool listed = !directory.root.is_file;
  if (directory.wd > 0 && listed) {
    erase_pair(directories_, directory.wd, &directory);
    release(directory.wd);
    ++unbindings_;
  }
  directory.wd = wd;
  if (wd > 0 && listed) {
    directories_.emplace(wd, &directory);
    ++users_[wd];
  }
}

void WatchTable::bind_anchors(Root& root) {
  for (size_t i = 0; i < root.anchor_watches.size(); ++i) {
    add(anchors_, {root.anchor_watches[i], root.location.anchors[i].name, root.id}, root);
  }
}

void WatchTable::bind_ignore_watch(Root& root, const WatchedName& watch) {
  add(ignore_files_, {watch.wd, root.ignore_watches.insert(watch).first->name, root.id}, root);
}

void WatchTable::unbind_anchors(Root& root) {
  for (const auto& [wd, name] : root.ignore_watches) erase(ignore_files_, {wd, name, root.id});
  root.ignore_watches.clear();
  for (size_t i = 0; i < root.anchor_watches.size(); ++i) {
    erase(anchors_, {root.anchor_watches[i], root.location.anchors[i].name, root.id});
  }
  root.anchor_watches.clear();
}

void WatchTable::bind_way(Link& link) {
  for (const auto& [wd, name] : link.steps) add(ways_, {wd, name, link.serial}, link);
}

void WatchTable::unbind_way(const Link& link) {
  for (const auto& [wd, name] : link.steps) erase(ways_, {wd, name, link.serial});
}

void WatchTable::discard(int wd) {
  if (wd > 0) unused_.push_back(wd);
}

void WatchTable::sweep() {
  if (!released_.empty()) released_ = decltype(released_)();
  for (const int wd : std::exchange(unused_, {})) {
    if (!users_.contains(wd)) kernel_.remove_watch(wd);
  }
}

Directory* WatchTable::directory_of(int wd, const std::vector<Directory*>& except) const {
  for (auto [at, end] = directories_.equal_range(wd); at != end; ++at) {
    if (std::ranges::count(except, at->second) == 0) return at->second;
  }
  return nullptr;
}

void WatchTable::list_directories(int wd, std::vector<Directory*>& directories) const {
  directories.clear();
  for (auto [at, end] = directories_.equal_range(wd); at != end; ++at)
    directories.push_back(at->second);
}

void WatchTable::release(int wd) {
  sys::ensure(users_.contains(wd), "a watch is released only by one of its users");
  if (--users_[wd] > 0) return;
  users_.erase(wd);
  released_.insert(wd);
  unused_.push_back(wd);
}

}  // namespace dirwatch
