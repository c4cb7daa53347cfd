#include "watch/events/watch_table.h"

#include <algorithm>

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
  }
  directory.wd = wd;
  if (wd > 0 && listed) {
    directories_.emplace(wd, &directory);
    ++users_[wd];
  }
}

void WatchTable::bind_anchors(Root& root) {
  for (size_t i = 0; i < root.anchor_watches.size(); ++i) {
    const int wd = root.anchor_watches[i];
    if (wd <= 0) continue;
    anchors_.emplace(std::pair(wd, std::string_view(root.location.anchors[i].name)), &root);
    ++users_[wd];
  }
}

void WatchTable::unbind_anchors(Root& root) {
  for (size_t i = 0; i < root.anchor_watches.size(); ++i) {
    const int wd = root.anchor_watches[i];
    if (wd <= 0) continue;
    erase_pair(anchors_, std::pair(wd, std::string_view(root.location.anchors[i].name)), &root);
    release(wd);
  }
  root.anchor_watches.clear();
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

std::vector<Root*> WatchTable::roots_at(int wd, std::string_view name) const {
  std::vector<Root*> roots;
  for (auto at = anchors_.lower_bound({wd, name});
       at != anchors_.end() && at->first.first == wd && (name.empty() || at->first.second == name);
       ++at) {
    roots.push_back(at->second);
  }
  return roots;
}

void WatchTable::release(int wd) {
  if (--users_[wd] > 0) return;
  users_.erase(wd);
  released_.insert(wd);
  unused_.push_back(wd);
}

}  // namespace dirwatch
