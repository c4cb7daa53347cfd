#include "watch/tree/findings.h"

#include <algorithm>
#include <numeric>

namespace dirwatch {
namespace {

/// Reads a byte at each address. A prefetch is only a hint, and some processors drop most of them.
template <typename... Types>
void load(const Types*... addresses) {
  (static_cast<void>(+*reinterpret_cast<const volatile char*>(addresses)), ...);
}

}  // namespace

void Findings::add_item(const FileEntry& entry, uint32_t position) {
  const WallTime mtime = entry.stamp.mtime;
  items_.push_back({sort_by_nanoseconds_ ? mtime.time_since_epoch().count() : epoch_seconds(mtime),
                    static_cast<uint32_t>(groups_.size()), position});
}

void Findings::add_departed(Root& root, std::string prefix, FileTable files, EventKind kind) {
  if (files.empty()) return;
  departed_.push_back(std::make_unique<FileTable>(std::move(files)));
  add({.root = &root, .files = departed_.back().get(), .prefix = std::move(prefix), .kind = kind},
      [](const FileEntry&) { return true; });
}

std::span<const Findings::Item> Findings::take(size_t limit) {
  if (taken_ == 0) sort();
  const auto items = std::span(items_).subspan(taken_, std::min(limit, items_.size() - taken_));
  taken_ += items.size();
  warm_up(items);
  return items;
}

/// Findings in mtime order lie all over memory, and reading one misses the cache four times: its
/// group, table, entry and name. Loading each level for all items lets those waits overlap. Most of
/// them straddle two cache lines, so both ends are loaded.
void Findings::warm_up(std::span<const Item> items) const {
  for (const Item& item : items) load(&group_of(item), &group_of(item).just_arrived);
  for (const Item& item : items) {
    const Group& group = group_of(item);
    load(group.prefix.data(), group.prefix.data() + group.prefix.size());
    load(group.files);
    if (group.directory != nullptr) load(group.directory, &group.directory->polled);
  }
  for (const Item& item : items) load(&entry_of(item).stamp, &entry_of(item).standing);
  for (const Item& item : items) {
    load(name_of(item).data(), name_of(item).data() + name_of(item).size());
  }
}

std::string Findings::path_of(const Item& item) const {
  const std::string& prefix = group_of(item).prefix;
  const std::string_view name = name_of(item);
  std::string path;
  path.reserve(prefix.size() + name.size());
  path.append(prefix).append(name);
  return path;
}

void Findings::sort() {
  rank_groups();
  std::ranges::sort(items_, [this](const Item& a, const Item& b) {
    return a.mtime != b.mtime ? a.mtime < b.mtime : path_precedes(a, b);
  });
}

/// Whole trees are written within one second, so most mtimes tie and the paths decide. Sorting the
/// directories once lets most of those comparisons be made between two numbers.
void Findings::rank_groups() {
  const auto prefix_of = [this](uint32_t group) { return std::string_view(groups_[group].prefix); };
  std::vector<uint32_t> sorted(groups_.size());
  std::iota(sorted.begin(), sorted.end(), 0U);
  std::ranges::sort(sorted, {}, prefix_of);
  ranks_.resize(groups_.size());
  std::vector<uint32_t> above;
  for (uint32_t rank = 0; rank < sorted.size(); ++rank) {
    const uint32_t group = sorted[rank];
    while (!above.empty() && !prefix_of(group).starts_with(prefix_of(above.back()))) {
      above.pop_back();
    }
    above.push_back(group);
    ranks_[group].own = rank;
    for (const uint32_t ancestor : above) ranks_[ancestor].last_below = rank;
  }
}

bool Findings::path_precedes(const Item& a, const Item& b) const {
  if (a.group == b.group) return name_of(a) < name_of(b);
  const bool a_is_first = ranks_[a.group].own < ranks_[b.group].own;
  const Item& first = a_is_first ? a : b;
  const Item& second = a_is_first ? b : a;
  if (ranks_[second.group].own > ranks_[first.group].last_below) return a_is_first;
  // The second lies below the first's directory. A name has no slash, so the rest of the
  // second's prefix decides, if there is any.
  std::string_view rest = group_of(second).prefix;
  rest.remove_prefix(group_of(first).prefix.size());
  if (rest.empty()) rest = name_of(second);
  return a_is_first ? name_of(first) < rest : rest < name_of(first);
}

}  // namespace dirwatch
