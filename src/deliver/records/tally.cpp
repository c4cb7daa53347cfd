#include "deliver/records/tally.h"

#include <algorithm>
#include <utility>

namespace dirwatch {
namespace {

/// Anyone can make a few sparse files whose sizes add up to more than 63 bits. The sum then wraps
/// around, and is right again once they are gone.
int64_t wrapping_sum(int64_t one, int64_t other) {
  return static_cast<int64_t>(static_cast<uint64_t>(one) + static_cast<uint64_t>(other));
}

}  // namespace

uint64_t Tally::Row::magnitude() const {
  return bytes < 0 ? 0 - static_cast<uint64_t>(bytes) : static_cast<uint64_t>(bytes);
}

void Tally::Row::add(const Row& other) {
  bytes = wrapping_sum(bytes, other.bytes);
  recent_bytes = wrapping_sum(recent_bytes, other.recent_bytes);
  rate += other.rate;
  added += other.added;
  changed += other.changed;
  removed += other.removed;
  if (other.file.path == file.path) {
    // A scan names no process, and must not wipe out the one that is known.
    file = {file.path, other.file.is_there, other.file.size,
            other.file.author ? other.file.author : file.author};
  } else if (std::pair(other.file.is_there, other.file.size) >=
             std::pair(file.is_there, file.size)) {
    file = other.file;
  }
}

void Tally::add(const Change& change) {
  if (change.type == FileType::Directory) return;
  const bool is_there = !kRemoved.has(change.kind);
  const bool is_new = change.novelty == Novelty::New;
  const int64_t size = change.stamp.size_or_zero();
  const int64_t growth = is_there ? size - change.former_size : -size;
  row_of(change.directory())
      .add({.bytes = growth,
            .added = is_new,
            .changed = is_there && !is_new && !change.is_repeat,
            .removed = !is_there,
            .recent_bytes = growth,
            .file = {change.path, is_there, size, change.author}});
}

Tally::Row& Tally::row_of(std::string_view directory) {
  const auto found = rows_.find(directory);
  return found != rows_.end() ? found->second : rows_[std::string(directory)];
}

/// A directory cannot go without its files, so only a row with removals is asked about. One that
/// has nothing above it is that of a PATH, and stays.
void Tally::fold(const std::function<bool(std::string_view)>& exists) {
  for (auto at = rows_.begin(); at != rows_.end();) {
    std::string_view heir = at->first;
    bool has_heir = false;
    if (at->second.removed > 0 && !exists(heir)) {
      while (!has_heir && heir != "/") has_heir = exists(heir = sys::parent_of(heir));
    }
    if (has_heir) row_of(heir).add(at->second);
    at = has_heir ? rows_.erase(at) : std::next(at);
  }
}

void Tally::measure_rates(Duration period) {
  for (auto& [directory, row] : rows_) {
    row.rate = static_cast<double>(std::exchange(row.recent_bytes, 0)) / in_seconds(period);
  }
}

Tally::Row Tally::total() const {
  Row total;
  for (const auto& [directory, row] : rows_) total.add(row);
  total.file = {};
  return total;
}

std::vector<const Tally::Rows::value_type*> Tally::ranked(size_t limit) const {
  std::vector<const Rows::value_type*> ranked;
  ranked.reserve(size());
  for (const Rows::value_type& it : rows_) ranked.push_back(&it);
  std::ranges::stable_sort(ranked, std::greater(), [](const Rows::value_type* it) {
    const Row& row = it->second;
    return std::pair(row.magnitude(), row.added + row.changed + row.removed);
  });
  ranked.resize(std::min(limit, size()));
  return ranked;
}

}  // namespace dirwatch
