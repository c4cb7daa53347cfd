#include "watch/pending/holds.h"

namespace dirwatch {

Hold* Holds::find(Directory& directory, std::string_view name) {
  if (by_name_.empty()) return nullptr;
  const auto found = by_name_.find(Key(&directory, name));
  return found == by_name_.end() ? nullptr : &found->second.hold;
}

Hold& Holds::hold(Directory& directory, std::string_view name, Instant due) {
  const auto [entry, is_new] = by_name_.try_emplace(Key(&directory, name));
  auto& [key, slot] = *entry;
  for (Directory* at = &directory; is_new && at != nullptr; at = at->parent) ++at->held;
  if (due < (slot.look ? (*slot.look)->first : kNever)) {
    if (slot.look) by_time_.erase(*slot.look);
    slot.look = by_time_.emplace(due, &key);
  }
  return slot.hold;
}

void Holds::erase(Directory& directory, std::string_view name) {
  if (by_name_.empty()) return;
  const auto found = by_name_.find(Key(&directory, name));
  if (found != by_name_.end()) erase(found);
}

void Holds::erase_all(Directory& directory) {
  auto at = by_name_.lower_bound(Key(&directory, ""));
  while (at != by_name_.end() && at->first.first == &directory) at = erase(at);
}

std::vector<std::pair<std::string_view, const Hold*>> Holds::in(Directory& directory) const {
  std::vector<std::pair<std::string_view, const Hold*>> holds;
  for (auto at = by_name_.lower_bound(Key(&directory, ""));
       at != by_name_.end() && at->first.first == &directory; ++at) {
    holds.emplace_back(at->first.second, &at->second.hold);
  }
  return holds;
}

std::optional<Obstacle> Holds::first_in(Directory& directory,
                                        const std::function<bool(const Hold&)>& is_so) const {
  for (auto at = by_name_.lower_bound(Key(&directory, ""));
       at != by_name_.end() && at->first.first == &directory; ++at) {
    const Hold& hold = at->second.hold;
    if (is_so(hold)) {
      return Obstacle{directory.path(at->first.second), std::string(hold.verdict.reason)};
    }
  }
  return std::nullopt;
}

std::vector<Holds::Key> Holds::take_due(Instant until, size_t limit) {
  std::vector<Key> due;
  while (due.size() < limit && !by_time_.empty() && next_due() <= until) {
    due.push_back(*by_time_.begin()->second);
    by_time_.erase(by_time_.begin());
    by_name_.at(due.back()).look.reset();
  }
  return due;
}

Instant Holds::last_due_soon() const {
  const auto last = std::find_if(by_time_.rbegin(), by_time_.rend(), [&](const auto& look) {
    return by_name_.at(*look.second).hold.verdict.state == Verdict::State::Soon;
  });
  return last == by_time_.rend() ? Instant{} : last->first;
}

std::vector<Obstacle> Holds::obstacles(size_t limit) const {
  std::vector<Obstacle> files;
  for (auto at = by_name_.begin(); at != by_name_.end() && files.size() < limit; ++at) {
    const auto& [directory, name] = at->first;
    files.push_back({directory->path(name), std::string(at->second.hold.verdict.reason)});
  }
  return files;
}

Holds::Table::iterator Holds::erase(Table::iterator entry) {
  for (Directory* at = entry->first.first; at != nullptr; at = at->parent) --at->held;
  if (entry->second.look) by_time_.erase(*entry->second.look);
  return by_name_.erase(entry);
}

}  // namespace dirwatch
