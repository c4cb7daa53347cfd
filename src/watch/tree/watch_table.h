#pragma once

#include <unordered_map>
#include <unordered_set>

#include "watch/tree/tree.h"

namespace dirwatch {

/// Who uses each kernel watch. Two paths to one directory share a watch descriptor, so a watch is
/// removed only when its last user has gone, and only by sweep(): until a scan is over, another
/// path to the same directory may be on its way.
class WatchTable {
 public:
  explicit WatchTable(Kernel& kernel) : kernel_(kernel) {}
  WatchTable(const WatchTable&) = delete;
  WatchTable& operator=(const WatchTable&) = delete;
  /// Removes every watch, which makes closing the inotify instance much quicker.
  ~WatchTable();

  /// Makes `wd` the directory's watch; 0 or less leaves it with none.
  void bind(Directory& directory, int wd);
  void bind_anchors(Root& root);
  void bind_ignore_watch(Root& root, const IgnoreWatch& watch);
  /// Its ignore watches go too. The scan that follows a new location brings them back.
  void unbind_anchors(Root& root);
  /// For a user that keeps its own account of what the watch is for.
  void retain(int wd) { ++users_[wd]; }
  void release(int wd);
  /// Notes a watch that was added and may have found no user.
  void discard(int wd);
  void sweep();

  /// Any one directory that is bound to `wd` and is not among `except`.
  Directory* directory_of(int wd, const std::vector<Directory*>& except) const;
  /// Puts all that are bound to `wd` in `directories`.
  void list_directories(int wd, std::vector<Directory*>& directories) const;
  /// Grows whenever a directory loses its watch.
  uint64_t unbindings() const { return unbindings_; }
  /// The roots with an anchor on this name; with no name, on any name in the directory.
  std::vector<Root*> roots_at(int wd, std::string_view name) const;
  /// The same for the roots with an ignore watch.
  std::vector<Root*> roots_ruled_by(int wd, std::string_view name) const;
  /// Whether the watch has lost its last user since the last sweep.
  bool was_released(int wd) const { return released_.contains(wd); }
  size_t size() const { return users_.size(); }

 private:
  using RootsByName = std::multimap<std::pair<int, std::string_view>, Root*>;

  static std::vector<Root*> find(const RootsByName& roots, int wd, std::string_view name);

  Kernel& kernel_;
  std::unordered_map<int, int> users_;
  std::unordered_multimap<int, Directory*> directories_;
  RootsByName anchors_;
  RootsByName ignore_files_;
  uint64_t unbindings_ = 0;
  std::vector<int> unused_;
  std::unordered_set<int> released_;
};

}  // namespace dirwatch
