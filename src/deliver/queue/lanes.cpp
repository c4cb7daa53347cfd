#include "deliver/queue/lanes.h"

#include <algorithm>

namespace dirwatch {
namespace {

/// An event for the user stands for all that wait before it. A silent one must not hide such an
/// event, but stands for other silent ones.
void merge(Lane& lane, Event&& event) {
  std::vector<Event>& events = lane.events;
  const size_t fixed = lane.running ? 1 : 0;
  if (event.kind != EventKind::Restamp) {
    while (events.size() > fixed && (!event.silent || events.back().silent)) events.pop_back();
  } else if (events.size() > fixed && events.back().kind == EventKind::Restamp) {
    events.back().stamp = event.stamp;
    return;
  }
  events.push_back(std::move(event));
}

}  // namespace

size_t Lanes::for_the_user() const {
  return static_cast<size_t>(std::ranges::count_if(lanes_, [](const auto& entry) {
    return std::ranges::any_of(entry.second.events, &Event::is_for_user);
  }));
}

void Lanes::add(Event&& event, Instant now) {
  const auto [entry, is_new] = lanes_.try_emplace(event.path);
  Lane& lane = entry->second;
  if (is_new) lane.turn = ++turns_;
  const bool starts_over = !lane.running && (is_new || event.kind != EventKind::Restamp);
  if (starts_over && !event.silent) lane.attempts = 0;
  const bool may_go_now = starts_over && lane.attempts == 0;
  merge(lane, std::move(event));
  if (!may_go_now) return;
  unqueue(lane);
  lane.arrived = now;
  ready_[lane.turn] = &lane;
}

Lane* Lanes::first(Instant now) {
  for (; next_due() <= now; waiting_.erase(waiting_.begin())) {
    Lane* lane = waiting_.begin()->second;
    ready_[lane->turn] = lane;
  }
  return ready_.empty() ? nullptr : ready_.begin()->second;
}

void Lanes::set_running(Lane& lane) {
  unqueue(lane);
  lane.running = true;
}

void Lanes::postpone(Lane& lane, Instant due) {
  unqueue(lane);
  // An event for the user is only ever second in a lane that was running.
  if (lane.events.size() > 1 && !lane.events[1].silent) {
    lane.events.erase(lane.events.begin());
    lane.attempts = 0;
    due = {};
  }
  lane.due = due;
  waiting_[{due, lane.turn}] = &lane;
}

bool Lanes::advance(Lane& lane, Instant now) {
  unqueue(lane);
  for (Marker& marker : markers_) {
    if (lane.turn < marker.turn) --marker.lanes_ahead;
  }
  if (lane.events.size() == 1) {
    lanes_.erase(lanes_.find(lane.events.front().path));
    return false;
  }
  lane.events.erase(lane.events.begin());
  lane = {.events = std::move(lane.events), .turn = ++turns_, .arrived = now};
  ready_[lane.turn] = &lane;
  return true;
}

void Lanes::add_marker(Event&& marker) {
  markers_.push_back({std::move(marker), ++turns_, lanes_.size()});
}

std::optional<Event> Lanes::take_marker() {
  if (markers_.empty() || markers_.front().lanes_ahead > 0) return std::nullopt;
  Event marker = std::move(markers_.front().event);
  markers_.pop_front();
  return marker;
}

void Lanes::unqueue(Lane& lane) {
  lane.running = false;
  ready_.erase(lane.turn);
  waiting_.erase({lane.due, lane.turn});
}

}  // namespace dirwatch
