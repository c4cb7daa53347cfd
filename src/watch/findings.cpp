#include "watch/findings.h"

#include <algorithm>

namespace dirwatch {

void Findings::add(Group group) {
  const size_t before = items_.size();
  for (uint32_t position = 0; position < group.files->size(); ++position) {
    const FileEntry& entry = (*group.files)[position];
    if (entry.current) continue;
    const WallTime mtime = entry.stamp.mtime;
    items_.push_back(
        {sort_by_nanoseconds_ ? mtime.time_since_epoch().count() : epoch_seconds(mtime),
         static_cast<uint32_t>(groups_.size()), position});
  }
  if (items_.size() > before) groups_.push_back(std::move(group));
}

void Findings::add_departed(Root& root, std::string prefix, FileTable files, EventKind kind) {
  if (files.empty()) return;
  for (FileEntry& entry : files) entry.current = false;
  departed_.push_back(std::make_unique<FileTable>(std::move(files)));
  add({.root = &root, .files = departed_.back().get(), .prefix = std::move(prefix), .kind = kind});
}

std::span<const Findings::Item> Findings::take(size_t limit) {
  if (taken_ == 0) sort();
  const auto items = std::span(items_).subspan(taken_, std::min(limit, items_.size() - taken_));
  taken_ += items.size();
  return items;
}

void Findings::sort() {
  rank_groups();
  std::ranges::sort(items_, [this](const Item& a, const Item& b) {
    return a.mtime != b.mtime ? a.mtime < b.mtime : path_precedes(a, b);
  });
}

/// Whole trees are written within one second, so ties are the rule. Ranks settle most of them
/// without a look at the paths.
void Findings::rank_groups() {
  std::vector<Group*> sorted;
  sorted.reserve(groups_.size());
  for (Group& group : groups_) sorted.push_back(&group);
  std::ranges::sort(sorted, {}, &Group::prefix);
  std::vector<Group*> above;
  for (uint32_t rank = 0; rank < sorted.size(); ++rank) {
    Group& group = *sorted[rank];
    while (!above.empty() && !group.prefix.starts_with(above.back()->prefix)) above.pop_back();
    above.push_back(&group);
    group.rank = rank;
    for (Group* ancestor : above) ancestor->last_rank_below = rank;
  }
}

bool Findings::path_precedes(const Item& a, const Item& b) const {
  if (a.group == b.group) return name_of(a) < name_of(b);
  const bool a_is_first = group_of(a).rank < group_of(b).rank;
  const Item& first = a_is_first ? a : b;
  const Item& second = a_is_first ? b : a;
  if (group_of(second).rank > group_of(first).last_rank_below) return a_is_first;
  // The second lies below the first's directory. A name has no slash, so the rest of the
  // second's prefix decides, if there is any.
  std::string_view rest = group_of(second).prefix;
  rest.remove_prefix(group_of(first).prefix.size());
  if (rest.empty()) rest = name_of(second);
  return a_is_first ? name_of(first) < rest : rest < name_of(first);
}

}  // namespace dirwatch
