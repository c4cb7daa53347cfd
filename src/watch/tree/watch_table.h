#pragma once

#include <tuple>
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
  void bind_ignore_watch(Root& root, const WatchedName& watch);
  /// Its ignore watches go too. The scan that follows a new location brings them back.
  void unbind_anchors(Root& root);
  /// The link keeps its steps and its serial until it is unbound.
  void bind_way(Link& link);
  void unbind_way(const Link& link);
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
  std::vector<Root*> roots_at(int wd, std::string_view name) const {
    return find(anchors_, wd, name);
  }
  /// The same for the roots with an ignore watch.
  std::vector<Root*> roots_ruled_by(int wd, std::string_view name) const {
    return find(ignore_files_, wd, name);
  }
  /// The same for the links with this name on their way.
  std::vector<Link*> links_passing(int wd, std::string_view name) const {
    return find(ways_, wd, name);
  }
  /// Whether the watch has lost its last user since the last sweep.
  bool was_released(int wd) const { return released_.contains(wd); }
  size_t size() const { return users_.size(); }

 private:
  /// A watch, a name whose text the user keeps, and the user's own number, which gives the order.
  using Key = std::tuple<int, std::string_view, uint64_t>;
  template <typename User>
  using Index = std::map<Key, User*>;

  template <typename User>
  void add(Index<User>& index, const Key& key, User& user) {
    if (std::get<int>(key) > 0 && index.emplace(key, &user).second) ++users_[std::get<int>(key)];
  }

  template <typename User>
  void erase(Index<User>& index, const Key& key) {
    if (index.erase(key) > 0) release(std::get<int>(key));
  }

  template <typename User>
  static std::vector<User*> find(const Index<User>& index, int wd, std::string_view name) {
    std::vector<User*> found;
    for (auto at = index.lower_bound({wd, name, 0}); at != index.end(); ++at) {
      const auto& [its_wd, its_name, number] = at->first;
      if (its_wd != wd || (!name.empty() && its_name != name)) break;
      found.push_back(at->second);
    }
    return found;
  }

  Kernel& kernel_;
  std::unordered_map<int, int> users_;
  std::unordered_multimap<int, Directory*> directories_;
  Index<Root> anchors_;
  Index<Root> ignore_files_;
  Index<Link> ways_;
  uint64_t unbindings_ = 0;
  std::vector<int> unused_;
  std::unordered_set<int> released_;
};

}  // namespace dirwatch
