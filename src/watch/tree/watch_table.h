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
  /// The users of one kind that care for single names. Each keeps the text of its names while they
  /// are here, and has a number of its own, which gives the order.
  template <typename User>
  class Names {
   public:
    explicit Names(WatchTable& table) : table_(table) {}

    void add(const WatchedName& it, uint64_t number, User& user) {
      if (it.wd > 0 && users_.try_emplace({it.wd, it.name, number}, &user).second)
        table_.retain(it.wd);
    }

    void erase(const WatchedName& it, uint64_t number) {
      if (users_.erase({it.wd, it.name, number}) > 0) table_.release(it.wd);
    }

    /// The users of an event's name; if it has none, of any name in its directory.
    std::vector<User*> of(const sys::InotifyEvent& event) const {
      std::vector<User*> found;
      for (auto at = users_.lower_bound({event.wd, event.name, 0}); at != users_.end(); ++at) {
        const auto& [wd, name, number] = at->first;
        if (wd != event.wd || (!event.name.empty() && name != event.name)) break;
        found.push_back(at->second);
      }
      return found;
    }

   private:
    WatchTable& table_;
    std::map<std::tuple<int, std::string_view, uint64_t>, User*> users_;
  };

  explicit WatchTable(Kernel& kernel) : kernel_(kernel) {}
  WatchTable(const WatchTable&) = delete;
  WatchTable& operator=(const WatchTable&) = delete;
  /// Removes every watch, which makes closing the inotify instance much quicker.
  ~WatchTable();

  /// Makes `wd` the directory's watch; 0 or less leaves it with none.
  void bind(Directory& directory, int wd);
  /// For a user that keeps its own account of what the watch is for.
  void retain(int wd) { ++users_[wd]; }
  void release(int wd);
  void sweep();

  /// Any directory but this one that is bound to `wd`.
  const Directory* other_directory(int wd, const Directory& directory) const;
  /// All that are bound to `wd`. Handling an event for one directory can unbind another, and remove
  /// it, so that one then turns null in this list.
  const std::vector<Directory*>& directories_to_serve(int wd);
  /// Whether the watch has lost its last user since the last sweep.
  bool was_released(int wd) const { return released_.contains(wd); }
  size_t size() const { return users_.size(); }

  Names<Root> anchors{*this};
  Names<Root> ignore_files{*this};
  Names<Link> ways{*this};

 private:
  Kernel& kernel_;
  std::unordered_map<int, int> users_;
  std::unordered_multimap<int, Directory*> directories_;
  std::vector<Directory*> served_;
  std::vector<int> unused_;
  std::unordered_set<int> released_;
};

}  // namespace dirwatch
