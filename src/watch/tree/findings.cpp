#include "watch/tree/findings.h"

#include <numeric>
#include <span>

namespace dirwatch {

FileRef Finding::file() const {
  std::string path;
  path.reserve(group.prefix.size() + name.size());
  path.append(group.prefix).append(name);
  return {*group.directory, name, std::move(path)};
}

Finding Findings::at(const Item& item) const {
  const Group& group = groups_[item.group];
  FileEntry& entry = group.files()[item.position];
  return {group, entry, group.files().name(entry)};
}

std::vector<Finding> Findings::take(bool sort_by_nanoseconds) {
  constexpr size_t kAtOnce = 256;
  if (taken_ == 0) sort(sort_by_nanoseconds);
  const auto items = std::span(items_).subspan(taken_, std::min(kAtOnce, items_.size() - taken_));
  taken_ += items.size();
  std::vector<Finding> findings;
  findings.reserve(items.size());
  for (const Item& item : items) findings.push_back(at(item));
  return findings;
}

void Findings::sort(bool by_nanoseconds) {
  if (!by_nanoseconds) {
    for (Item& item : items_) item.mtime = epoch_seconds(WallTime(Duration(item.mtime)));
  }
  const std::vector<Rank> ranks = rank_groups();
  std::ranges::sort(items_, [&](const Item& a, const Item& b) {
    return a.mtime != b.mtime ? a.mtime < b.mtime : path_precedes(a, b, ranks);
  });
}

/// Whole trees are written within one second, so most mtimes tie and the paths decide. Sorting the
/// directories once lets most of those comparisons be made between two numbers.
std::vector<Findings::Rank> Findings::rank_groups() const {
  const auto prefix_of = [this](uint32_t group) { return std::string_view(groups_[group].prefix); };
  std::vector<uint32_t> sorted(groups_.size());
  std::iota(sorted.begin(), sorted.end(), 0U);
  std::ranges::sort(sorted, {}, prefix_of);
  std::vector<Rank> ranks(groups_.size());
  std::vector<uint32_t> above;
  for (uint32_t rank = 0; rank < sorted.size(); ++rank) {
    const uint32_t group = sorted[rank];
    while (!above.empty() && !prefix_of(group).starts_with(prefix_of(above.back()))) {
      above.pop_back();
    }
    above.push_back(group);
    ranks[group].own = rank;
    for (const uint32_t ancestor : above) ranks[ancestor].last_below = rank;
  }
  return ranks;
}

bool Findings::path_precedes(const Item& a, const Item& b, const std::vector<Rank>& ranks) const {
  if (a.group == b.group) return at(a).name < at(b).name;
  const bool a_is_first = ranks[a.group].own < ranks[b.group].own;
  const Item& first = a_is_first ? a : b;
  const Item& second = a_is_first ? b : a;
  if (ranks[second.group].own > ranks[first.group].last_below) return a_is_first;
  // The second lies below the first's directory. A name has no slash, so the rest of the
  // second's prefix decides, if there is any.
  std::string_view rest = groups_[second.group].prefix;
  rest.remove_prefix(groups_[first.group].prefix.size());
  if (rest.empty()) rest = at(second).name;
  return a_is_first ? at(first).name < rest : rest < at(first).name;
}

}  // namespace dirwatch
