#include "watch/inbox.h"

#include <algorithm>

namespace dirwatch {
namespace {

std::string key_of(int wd, std::string_view name) {
  return std::string(reinterpret_cast<const char*>(&wd), sizeof wd).append(name);
}

bool is_gap(const sys::InotifyEvent& event) {
  return (event.mask & IN_Q_OVERFLOW) != 0;
}

}  // namespace

size_t Inbox::pull() {
  const size_t before = events_.size();
  kernel_.read_events(events_);
  const size_t arrived = events_.size() - before;
  if (arrived > 0 && before >= kCapacity) {
    events_.resize(before);
    if (!is_gap(events_.back())) events_.push_back({.mask = IN_Q_OVERFLOW, .name = {}});
  }
  for (size_t i = before; i < events_.size(); ++i) gaps_ += is_gap(events_[i]) ? 1U : 0U;
  return arrived;
}

sys::InotifyEvent Inbox::pop() {
  sys::InotifyEvent event = std::move(events_.front());
  events_.pop_front();
  if (is_gap(event)) --gaps_;
  if (counted_ > 0) {
    --counted_;
    count(event, -1);
  }
  return event;
}

void Inbox::clear() {
  while (!empty()) pop();
}

bool Inbox::touches(const Directory& directory, std::string_view name) {
  return !empty() && (counts_for(directory, name).all > 0 || departing(directory));
}

bool Inbox::only_closes(const Directory& directory, std::string_view name) {
  const Counts counts = counts_for(directory, name);
  return counts.all > 0 && counts.all == counts.closes;
}

bool Inbox::departing(const Directory& directory) {
  if (empty() || directory.root.is_file) return false;
  for (const Directory* at = &directory; at->parent != nullptr; at = at->parent) {
    if (counts_for(at->parent->wd, at->name).departures > 0) return true;
  }
  const Root& root = directory.root;
  for (size_t i = 0; i < root.anchor_watches.size(); ++i) {
    if (counts_for(root.anchor_watches[i], root.location.anchors[i].name).departures > 0) {
      return true;
    }
  }
  return false;
}

Inbox::Counts Inbox::counts_for(const Directory& directory, std::string_view name) {
  // A PATH that is a symlink to a file gets its events under the name of the target.
  const Root& root = directory.root;
  return counts_for(directory.wd, root.is_file ? sys::base_name(root.location.real) : name);
}

Inbox::Counts Inbox::counts_for(int wd, std::string_view name) {
  if (empty() || wd <= 0) return {};
  for (; counted_ < events_.size(); ++counted_) count(events_[counted_], +1);
  const auto found = counts_.find(key_of(wd, name));
  return found == counts_.end() ? Counts{} : found->second;
}

void Inbox::count(const sys::InotifyEvent& event, int step) {
  const auto entry = counts_.try_emplace(key_of(event.wd, event.name)).first;
  Counts& counts = entry->second;
  counts.all += step;
  if ((event.mask & IN_CLOSE_WRITE) != 0) counts.closes += step;
  if ((event.mask & (IN_DELETE | IN_MOVE)) != 0) counts.departures += step;
  if (counts.all == 0) counts_.erase(entry);
}

}  // namespace dirwatch
