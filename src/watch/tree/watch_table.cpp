#include "watch/tree/watch_table.h"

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
    std::ranges::replace(served_, &directory, nullptr);
  }
  directory.wd = wd;
  if (wd > 0 && listed) {
    directories_.emplace(wd, &directory);
    retain(wd);
  }
}

void WatchTable::sweep() {
  if (!released_.empty()) released_ = decltype(released_)();
  for (const int wd : kernel_.take_added_watches()) unused_.push_back(wd);
  for (const int wd : std::exchange(unused_, {})) {
    if (!users_.contains(wd)) kernel_.remove_watch(wd);
  }
}

const Directory* WatchTable::other_directory(int wd, const Directory& directory) const {
  for (auto [at, end] = directories_.equal_range(wd); at != end; ++at) {
    if (at->second != &directory) return at->second;
  }
  return nullptr;
}

const std::vector<Directory*>& WatchTable::directories_to_serve(int wd) {
  served_.clear();
  for (auto [at, end] = directories_.equal_range(wd); at != end; ++at)
    served_.push_back(at->second);
  return served_;
}

void WatchTable::release(int wd) {
  sys::ensure(users_.contains(wd), "a watch is released only by one of its users");
  if (--users_[wd] > 0) return;
  users_.erase(wd);
  released_.insert(wd);
  unused_.push_back(wd);
}

}  // namespace dirwatch
