#include "watch/pending/holds.h"

#include <algorithm>

namespace dirwatch {

const Hold* Holds::find(Directory& directory, std::string_view name) const {
  const auto found = by_name_.find(KeyOrder::View(&directory, name));
  return found == by_name_.end() ? nullptr : &found->second.hold;
}

void Holds::store(Directory& directory, std::string_view name, Hold hold) {
  auto entry = by_name_.find(KeyOrder::View(&directory, name));
  if (entry == by_name_.end()) {
    entry = by_name_.try_emplace(Key(&directory, name)).first;
    for (Directory* at = &directory; at != nullptr; at = at->parent) ++at->held;
  }
  replace(*entry, std::move(hold));
}

/// Keeps the schedule and the counts true. A blank hold is in none of them.
void Holds::replace(Table::value_type& entry, Hold hold) {
  auto& [former, look] = entry.second;
  if (former.next_look != hold.next_look) {
    if (former.next_look != kNever) by_time_.erase(look);
    if (hold.next_look != kNever) look = by_time_.emplace(hold.next_look, &entry.first);
  }
  if (former.verdict.needs == Needs::Age)
    coming_of_age_.erase(coming_of_age_.find(former.of_age_at));
  if (hold.verdict.needs == Needs::Age) coming_of_age_.insert(hold.of_age_at);
  if (former.delays_scan) --delaying_scan_;
  if (hold.delays_scan) ++delaying_scan_;
  former = std::move(hold);
}

void Holds::erase(Directory& directory, std::string_view name) {
  const auto found = by_name_.find(KeyOrder::View(&directory, name));
  if (found != by_name_.end()) erase(found);
}

void Holds::erase_all(Directory& directory) {
  auto at = by_name_.lower_bound(KeyOrder::View(&directory, ""));
  while (at != by_name_.end() && at->first.first == &directory) at = erase(at);
}

Holds::Table::iterator Holds::erase(Table::iterator entry) {
  for (Directory* at = entry->first.first; at != nullptr; at = at->parent) --at->held;
  replace(*entry, {});
  return by_name_.erase(entry);
}

bool Holds::any_of(const Visitor& visit) const {
  return std::ranges::any_of(by_name_, [&](const Table::value_type& it) {
    return visit(*it.first.first, it.first.second, it.second.hold);
  });
}

bool Holds::any_in(Directory& directory, const Visitor& visit) const {
  for (auto at = by_name_.lower_bound(KeyOrder::View(&directory, ""));
       at != by_name_.end() && at->first.first == &directory; ++at) {
    if (visit(directory, at->first.second, at->second.hold)) return true;
  }
  return false;
}

std::vector<Holds::Key> Holds::due(Instant until, size_t limit) const {
  std::vector<Key> keys;
  for (const auto& [time, key] : by_time_) {
    if (time > until || keys.size() == limit) break;
    keys.push_back(*key);
  }
  return keys;
}

Instant Holds::last_look_soon() const {
  const auto last = std::find_if(by_time_.rbegin(), by_time_.rend(), [&](const auto& look) {
    return by_name_.at(*look.second).hold.verdict.needs == Needs::Moment;
  });
  return last == by_time_.rend() ? Instant{} : last->first;
}

bool Holds::has_of_age(Instant now) const {
  return coming_of_age_.size() < size() || (size() > 0 && *coming_of_age_.begin() <= now);
}

}  // namespace dirwatch
