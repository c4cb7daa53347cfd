#pragma once

#include <span>

#include "watch/tree/tree.h"

namespace dirwatch {

/// What a scan found, waiting to be reported: oldest first, ties by path bytes. A finding is 16
/// bytes that point into a file table, because a million ready-made events would dwarf the tree.
/// The tables must therefore not change until all findings are taken.
class Findings {
 public:
  /// The findings of one directory.
  struct Group {
    Root* root = nullptr;
    Directory* directory = nullptr;  ///< Null for files that are gone.
    FileTable* files = nullptr;
    std::string prefix;
    EventKind kind = EventKind::Existing;
    bool just_arrived = false;  ///< Their mtimes say nothing of whether they are finished.
  };

  struct Item {
    int64_t mtime;
    uint32_t group;
    uint32_t position;
  };

  explicit Findings(bool sort_by_nanoseconds) : sort_by_nanoseconds_(sort_by_nanoseconds) {}

  /// Adds the entries of the group's table that are not current.
  void add(Group group) {
    add(std::move(group), [](const FileEntry& entry) { return !entry.standing.is_current(); });
  }
  template <typename Predicate>
  void add(Group group, Predicate is_finding) {
    const size_t before = items_.size();
    for (uint32_t position = 0; position < group.files->size(); ++position) {
      if (is_finding((*group.files)[position])) add_item((*group.files)[position], position);
    }
    if (items_.size() > before) groups_.push_back(std::move(group));
  }
  /// Adds every entry of a table that is no longer part of the tree.
  void add_departed(Root& root, std::string prefix, FileTable files, EventKind kind);

  const std::vector<Group>& groups() const { return groups_; }
  bool empty() const { return taken_ == items_.size(); }
  /// The next few findings. Nothing may be added until all are taken and clear() is called.
  std::span<const Item> take(size_t limit);
  const Group& group_of(const Item& item) const { return groups_[item.group]; }
  FileEntry& entry_of(const Item& item) const { return (*group_of(item).files)[item.position]; }
  std::string_view name_of(const Item& item) const {
    return group_of(item).files->name(entry_of(item));
  }
  std::string path_of(const Item& item) const;
  void clear() { *this = Findings(sort_by_nanoseconds_); }

 private:
  /// A group's place by prefix. These are kept apart, so that the sort finds them in the cache.
  struct Rank {
    uint32_t own = 0;
    uint32_t last_below = 0;
  };

  void add_item(const FileEntry& entry, uint32_t position);
  void warm_up(std::span<const Item> items) const;
  void sort();
  void rank_groups();
  bool path_precedes(const Item& a, const Item& b) const;

  bool sort_by_nanoseconds_;
  std::vector<Group> groups_;
  std::vector<Rank> ranks_;
  std::vector<std::unique_ptr<FileTable>> departed_;
  std::vector<Item> items_;
  size_t taken_ = 0;
};

}  // namespace dirwatch
