#pragma once

#include "watch/tree/tree.h"

namespace dirwatch {

/// What a scan found, waiting to be reported: oldest first, ties by path bytes. A finding is 16
/// bytes that point into a file table, because a million ready-made events would dwarf the tree.
/// The tables must therefore not change until all findings are taken.
class Findings {
 public:
  using Details = decltype(Listing::details);

  /// The findings of one directory.
  struct Group {
    Directory* directory = nullptr;  ///< For files that are gone, the top of their PATH.
    std::string prefix;
    EventKind kind = EventKind::Existing;
    bool just_arrived = false;           ///< Their mtimes say nothing of whether they are finished.
    std::unique_ptr<Details> details{};  ///< What the listing has learnt of remote files.
    std::unique_ptr<FileTable> gone{};   ///< A table that is no longer part of the tree.

    FileTable& files() const { return gone ? *gone : directory->files; }
  };

  struct Finding {
    const Group& group;
    FileEntry& entry;
    std::string_view name;

    FileRef file() const;
  };

  template <typename Predicate>
  void add(Group group, Predicate is_finding) {
    const size_t before = items_.size();
    const FileTable& files = group.files();
    for (uint32_t position = 0; position < files.size(); ++position) {
      if (!is_finding(files[position])) continue;
      items_.push_back({files[position].stamp.mtime.time_since_epoch().count(),
                        static_cast<uint32_t>(groups_.size()), position});
    }
    if (items_.size() > before) groups_.push_back(std::move(group));
  }

  const std::vector<Group>& groups() const { return groups_; }
  bool empty() const { return taken_ == items_.size(); }
  /// The next few findings. Nothing may be added once one has been taken.
  std::vector<Finding> take(bool sort_by_nanoseconds);

 private:
  struct Item {
    int64_t mtime;  ///< In nanoseconds, or in the unit that it is sorted by.
    uint32_t group;
    uint32_t position;
  };
  /// A group's place by prefix. These are kept apart, so that the sort finds them in the cache.
  struct Rank {
    uint32_t own = 0;
    uint32_t last_below = 0;
  };

  Finding at(const Item& item) const;
  void sort(bool by_nanoseconds);
  std::vector<Rank> rank_groups() const;
  bool path_precedes(const Item& a, const Item& b, const std::vector<Rank>& ranks) const;

  std::vector<Group> groups_;
  std::vector<Item> items_;
  size_t taken_ = 0;
};

using Finding = Findings::Finding;

}  // namespace dirwatch
