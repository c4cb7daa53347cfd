#include "deliver/upkeep/failures.h"

namespace dirwatch::deliver {

Failures::Failures(DeliveryListener& listener, const std::vector<Receipt>& earlier)
    : listener_(listener) {
  for (const Receipt& failure : earlier) insert(failure);
}

void Failures::note(const Receipt& receipt) {
  using enum Receipt::Outcome;
  const Change& change = receipt.change;
  const auto found = by_place_.find(change.path);
  // A notice says nothing of a version that has failed, and the next MODIFY replaces the last.
  if (change.kind == EventKind::Modify ||
      (change.is_notice() && found != by_place_.end() && !found->second.change.is_notice())) {
    return;
  }
  if (receipt.outcome == Failed) return add(receipt);
  if (found == by_place_.end()) return;
  if (receipt.outcome == Done || (receipt.outcome == Noted && kRemoved.has(change.kind))) {
    drop(change.path);
  } else if (Stamp& stamp = found->second.change.stamp;
             receipt.outcome == Retimed && stamp.mtime == receipt.former_mtime) {
    stamp.mtime = change.stamp.mtime;
    listener_.on_failure(change.path, found->second);
  }
}

void Failures::note_return(const std::string& place, const Change& file) {
  if (!has(place)) return;
  Receipt failure = by_place_.at(place);
  drop(place);
  failure.change = file;
  failure.moved_to.clear();
  failure.fate = Receipt::Fate::Stays;
  add(failure);
}

void Failures::add(const Receipt& failure) {
  if (!failure.moved_to.empty()) drop(failure.change.path);
  drop(failure.place());
  insert(failure);
  listener_.on_failure(failure.place(), failure);
}

void Failures::insert(const Receipt& failure) {
  by_place_[failure.place()] = failure;
  if (!failure.moved_to.empty()) set_aside_.emplace(failure.change.path, failure.moved_to);
}

void Failures::drop(const std::string& place) {
  const auto failure = by_place_.extract(place);
  if (!failure) return;
  set_aside_.erase({failure.mapped().change.path, failure.key()});
  listener_.on_failure(failure.key(), std::nullopt);
}

std::vector<Receipt> Failures::named(const std::string& path) const {
  std::vector<Receipt> failures;
  if (path.empty()) {
    for (const auto& [place, failure] : by_place_) failures.push_back(failure);
    return failures;
  }
  if (has(path)) failures.push_back(by_place_.at(path));
  for (auto at = set_aside_.lower_bound({path, ""}); at != set_aside_.end() && at->first == path;
       ++at) {
    failures.push_back(by_place_.at(at->second));
  }
  return failures;
}

std::vector<std::string> Failures::places_after(const std::string& after, size_t limit) const {
  std::vector<std::string> places;
  for (auto at = by_place_.upper_bound(after); at != by_place_.end() && places.size() < limit;
       ++at) {
    places.push_back(at->first);
  }
  return places;
}

}  // namespace dirwatch::deliver
