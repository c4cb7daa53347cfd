#include "watch/tree/holds.h"

namespace dirwatch {

void Holds::store(Directory& directory, std::string_view name, const Hold& hold) {
  const auto [entry, is_new] = directory.holds.try_emplace(std::string(name));
  HeldFile& file = entry->second;
  if (is_new) {
    file = {&directory, entry->first, schedule_.emplace(hold.next_look, &file)};
    for (Directory* at = &directory; at != nullptr; at = at->parent) ++at->held;
  } else if (file.hold.next_look != hold.next_look) {
    schedule_.erase(std::exchange(file.turn, schedule_.emplace(hold.next_look, &file)));
  }
  replace(file.hold, hold);
}

void Holds::erase(Directory& directory, std::string_view name) {
  const auto entry = directory.holds.find(name);
  if (entry == directory.holds.end()) return;
  for (Directory* at = &directory; at != nullptr; at = at->parent) --at->held;
  replace(entry->second.hold, {});
  schedule_.erase(entry->second.turn);
  directory.holds.erase(entry);
}

void Holds::erase_all(Directory& directory) {
  while (!directory.holds.empty()) erase(directory, directory.holds.begin()->first);
  directory.left.reset();
}

/// Keeps the counts true. A blank hold is in none of them.
void Holds::replace(Hold& former, const Hold& hold) {
  if (former.verdict.needs == Needs::Age)
    coming_of_age_.erase(coming_of_age_.find(former.of_age_at));
  if (hold.verdict.needs == Needs::Age) coming_of_age_.insert(hold.of_age_at);
  if (former.delays_scan) --delaying_scan_;
  if (hold.delays_scan) ++delaying_scan_;
  former = hold;
}

std::vector<Holds::Name> Holds::due(Instant until, size_t limit) const {
  std::vector<Name> names;
  for (const auto& [time, file] : schedule_) {
    if (time > until || names.size() == limit) break;
    names.emplace_back(file->directory, file->name);
  }
  return names;
}

Instant Holds::last_look_soon() const {
  const auto last = std::find_if(schedule_.rbegin(), schedule_.rend(), [](const auto& turn) {
    return turn.first != kNever && turn.second->hold.verdict.needs == Needs::Moment;
  });
  return last == schedule_.rend() ? Instant{} : last->first;
}

std::vector<Obstacle> Holds::obstacles(size_t limit) const {
  std::map<std::pair<const Directory*, std::string_view>, const HeldFile*> first;
  for (const auto& [time, file] : schedule_) {
    first.try_emplace({file->directory, file->name}, file);
    if (first.size() > limit) first.erase(std::prev(first.end()));
  }
  std::vector<Obstacle> files;
  files.reserve(first.size());
  for (const auto& [name, file] : first) files.push_back(file->obstacle());
  std::ranges::sort(files, {}, &Obstacle::subject);
  return files;
}

std::optional<std::pair<Obstacle, Instant>> Holds::longest_held(Instant now) const {
  const auto since = [](const auto& turn) { return turn.second->hold.waiting_since(); };
  const auto longest = std::ranges::min_element(schedule_, {}, since);
  if (longest == schedule_.end() || since(*longest) > now) return std::nullopt;
  return std::pair(longest->second->obstacle(), since(*longest));
}

}  // namespace dirwatch
