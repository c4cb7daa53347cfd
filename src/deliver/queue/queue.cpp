#include "deliver/queue/queue.h"

#include <algorithm>
#include <utility>

#include "sys/ensure.h"

namespace dirwatch::deliver {
namespace {

using State = Lane::State;

/// The `since` of a lane that no marker waits for.
constexpr uint64_t kAfterAll = UINT64_MAX;

/// A file that nobody has been told of is new, however often it has changed.
void supersede(const Change& earlier, Change& later) {
  later.was_known = earlier.was_known;
  if (earlier.novelty == Novelty::New && later.novelty == Novelty::Changed) {
    later.novelty = Novelty::New;
  }
}

}  // namespace

Lane* Queue::find(const std::string& path) {
  const auto found = lanes_.find(path);
  return found == lanes_.end() ? nullptr : &found->second;
}

void Queue::add(Entry&& entry) {
  Lane* known = find(entry.change.path);
  if (known == nullptr && !entry.is_work()) return pass_(std::move(entry));
  entry.turn = ++turns_;
  Lane& lane = known != nullptr ? *known : lanes_[entry.change.path];
  if (known == nullptr) {
    lane.since = lane.turn = entry.turn;
    ++holding_markers_;
    ready_[lane.turn] = &lane;
  }
  const bool is_news = entry.is_work() || kRemoved.has(entry.change.kind);
  lane.has_new_content |= entry.is_work() && entry.change.is_added_file();
  merge(lane, std::move(entry));
  if (is_news && (lane.state == State::Delayed || lane.state == State::Parked)) {
    set_state(lane, State::Delayed, std::min(lane.due, lane.progress().earliest));
  }
}

/// A file can change again while its command runs. Those changes wait behind the running ones. An
/// entry that needs no work must not hide one that does, but stands for others like itself.
void Queue::merge(Lane& lane, Entry&& entry) {
  std::list<Entry>& entries = lane.entries;
  const auto is_open = [&] {
    return !entries.empty() && (lane.state != State::Running || entries.back().turn > lane.turn);
  };
  if (entry.outcome == Receipt::Outcome::Retimed) {
    if (is_open() && entries.back().outcome == entry.outcome) {
      entries.back().change.stamp = entry.change.stamp;
      return;
    }
  } else {
    const bool is_waiting = lane.state == State::Delayed || lane.state == State::Parked;
    while (is_open() &&
           (!entries.back().is_work() ||
            (entry.is_work() && (merges_ || is_waiting || entries.back().is_stand_in)))) {
      if (entries.back().is_work()) {
        supersede(entries.back().change, entry.change);
        --work_;
      }
      entries.pop_back();
    }
  }
  if (entry.is_work()) ++work_;
  entries.push_back(std::move(entry));
}

void Queue::wake(Instant now) {
  while (next_due() <= now) wake(*timers_.begin()->second);
}

void Queue::wake(Lane& lane) {
  if (lane.state == State::Delayed || lane.state == State::Parked) set_state(lane, State::Ready);
}

std::pair<Lane*, Entry*> Queue::take() {
  if (ready_.empty()) return {};
  Lane& lane = *ready_.begin()->second;
  ready_.erase(ready_.begin());
  const auto cursor = cursors_.extract(&lane);
  const auto entry = cursor ? cursor.mapped() : lane.entries.begin();
  sys::ensure(entry->is_work(), "a lane starts with work");
  ++lane.taken;
  ++taken_;
  lane.turn = entry->turn;
  const auto next =
      std::find_if(std::next(entry), lane.entries.end(), std::mem_fn(&Entry::is_work));
  if (next != lane.entries.end() && !merges_) {
    cursors_[&lane] = next;
    ready_[next->turn] = &lane;
  }
  return {&lane, &*entry};
}

void Queue::start(Lane& lane) {
  sys::ensure(lane.state == State::Ready && lane.taken > 0, "a path has one run at a time");
  if (const auto cursor = cursors_.extract(&lane)) ready_.erase(cursor.mapped()->turn);
  lane.state = State::Running;
}

Entry Queue::pop(Lane& lane) {
  sys::ensure(lane.state == State::Running && lane.taken > 0, "only running work is concluded");
  pass_leading(lane);
  Entry entry = std::move(lane.entries.front());
  lane.entries.pop_front();
  --lane.taken;
  --taken_;
  --work_;
  return entry;
}

bool Queue::release(Lane& lane, const std::string& path) {
  sys::ensure(lane.taken == 0, "each change that was run has a receipt");
  stop_holding_markers(lane);
  pass_leading(lane);
  if (lane.entries.empty()) {
    lanes_.erase(path);
    return false;
  }
  lane.state = State::Ready;
  lane.history.reset();
  lane.has_new_content = lane.entries.front().change.is_added_file();
  // A batch keeps the order of its events. Otherwise a busy file must not stay first in line.
  lane.turn = merges_ ? ++turns_ : lane.entries.front().turn;
  ready_[lane.turn] = &lane;
  return true;
}

bool Queue::delay(Lane& lane, State state, Instant due) {
  sys::ensure(lane.state == State::Running, "only a running lane is delayed");
  taken_ -= std::exchange(lane.taken, 0);
  std::list<Entry>& entries = lane.entries;
  Entry& last = *std::find_if(entries.rbegin(), entries.rend(), std::mem_fn(&Entry::is_work));
  const bool has_news = last.turn > lane.turn;
  for (; &entries.front() != &last; entries.pop_front()) {
    if (!entries.front().is_work()) continue;
    supersede(entries.front().change, last.change);
    --work_;
  }
  set_state(lane, has_news ? State::Delayed : state,
            has_news ? std::min(due, lane.progress().earliest) : due);
  return has_news;
}

void Queue::revise(Lane& lane, const std::function<void(Entry&)>& revise) {
  for (Entry& entry : lane.entries) {
    if (entry.turn <= lane.turn) continue;
    const bool was_work = entry.is_work();
    revise(entry);
    if (was_work && !entry.is_work()) --work_;
  }
}

void Queue::set_state(Lane& lane, State state, Instant due) {
  timers_.erase({lane.due, lane.turn});
  delayed_ += (state == State::Delayed ? 1U : 0U);
  delayed_ -= (lane.state == State::Delayed ? 1U : 0U);
  parked_ += (state == State::Parked ? 1U : 0U);
  parked_ -= (lane.state == State::Parked ? 1U : 0U);
  lane.state = state;
  lane.due = due;
  lane.turn = ++turns_;
  if (state == State::Ready) ready_[lane.turn] = &lane;
  if (due != kNever) timers_[{due, lane.turn}] = &lane;
}

void Queue::pass_leading(Lane& lane) {
  for (; !lane.entries.empty() && !lane.entries.front().is_work(); lane.entries.pop_front()) {
    pass_(std::move(lane.entries.front()));
  }
}

void Queue::add_marker() {
  markers_.push_back({++turns_, holding_markers_});
}

bool Queue::take_marker() {
  if (markers_.empty() || markers_.front().lanes_ahead > 0) return false;
  markers_.pop_front();
  return true;
}

void Queue::stop_holding_markers(Lane& lane) {
  if (lane.since == kAfterAll) return;
  for (Marker& marker : markers_) {
    if (lane.since < marker.turn) --marker.lanes_ahead;
  }
  --holding_markers_;
  lane.since = kAfterAll;
}

std::vector<Waiting> Queue::waiting(size_t limit) const {
  std::vector<const Lane*> lanes;
  for (const auto& [path, lane] : lanes_) lanes.push_back(&lane);
  const auto end = lanes.begin() + static_cast<std::ptrdiff_t>(std::min(limit, lanes.size()));
  std::ranges::partial_sort(lanes, end, {},
                            [](const Lane* it) { return it->entries.front().turn; });
  lanes.erase(end, lanes.end());
  std::vector<Waiting> waiting;
  waiting.reserve(lanes.size());
  for (const Lane* lane : lanes) {
    waiting.push_back({lane->path(), lane->state == State::Running ? "is being worked on"
                                     : lane->state == State::Ready ? "waits for its turn"
                                                                   : lane->history->reason});
  }
  return waiting;
}

std::optional<WallTime> Queue::oldest_owed() const {
  std::optional<WallTime> oldest;
  for (const auto& [path, lane] : lanes_) {
    const WallTime time = lane.entries.front().change.time;
    oldest = std::min(oldest.value_or(time), time);
  }
  return oldest;
}

}  // namespace dirwatch::deliver
