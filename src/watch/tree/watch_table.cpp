#include "watch/tree/watch_table.h"

#include <algorithm>
#include <utility>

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
    const int wd = root.anchor_watches[i];
    if (wd <= 0) continue;
    anchors_.emplace(std::pair(wd, std::string_view(root.location.anchors[i].name)), &root);
    ++users_[wd];
  }
}

void WatchTable::bind_ignore_watch(Root& root, const IgnoreWatch& watch) {
  if (watch.wd <= 0) return;
  const auto [kept, is_new] = root.ignore_watches.insert(watch);
  if (!is_new) return;
  ignore_files_.emplace(std::pair(kept->wd, std::string_view(kept->name)), &root);
  ++users_[watch.wd];
}

void WatchTable::unbind_anchors(Root& root) {
  for (const auto& [wd, name] : root.ignore_watches) {
    erase_pair(ignore_files_, std::pair(wd, std::string_view(name)), &root);
    release(wd);
  }
  root.ignore_watches.clear();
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

void WatchTable::list_directories(int wd, std::vector<Directory*>& directories) const {
  directories.clear();
  for (auto [at, end] = directories_.equal_range(wd); at != end; ++at)
    directories.push_back(at->second);
}

std::vector<Root*> WatchTable::roots_at(int wd, std::string_view name) const {
  return find(anchors_, wd, name);
}

std::vector<Root*> WatchTable::roots_ruled_by(int wd, std::string_view name) const {
  return find(ignore_files_, wd, name);
}

std::vector<Root*> WatchTable::find(const RootsByName& roots, int wd, std::string_view name) {
  std::vector<Root*> found;
  for (auto at = roots.lower_bound({wd, name});
       at != roots.end() && at->first.first == wd && (name.empty() || at->first.second == name);
       ++at) {
    found.push_back(at->second);
  }
  return found;
}

void WatchTable::release(int wd) {
  if (--users_[wd] > 0) return;
  users_.erase(wd);
  released_.insert(wd);
  unused_.push_back(wd);
}

}  // namespace dirwatch
