#include "deliver/queue/queue.h"

#include <algorithm>
#include <utility>

#include "sys/error.h"

namespace dirwatch::deliver {
namespace {

/// A file that nobody has been told of is new, however often it has changed. A new mode cannot
/// stand for a version that has not been delivered, so that version stands for both.
void supersede(const Change& earlier, Change& later) {
  if (later.kind == EventKind::Attrib && earlier.is_added_file()) {
    const sys::Access access = later.status.access;
    later = earlier;
    later.status.reported = later.status.access = access;
  }
  later.was_known = earlier.was_known;
  later.waited = std::max(later.waited, later.time - earlier.waiting_since());
  if (earlier.novelty == Novelty::New && later.novelty == Novelty::Changed) {
    later.novelty = Novelty::New;
  }
}

}  // namespace

void QueuedPath::listen(Entry& entry, Instant now) const {
  if (!std::exchange(entry.is_heard, true) && stored) entry.outcome = hear(*stored, entry, now);
}

QueuedPath* Queue::find(const std::string& name) {
  const auto found = paths_.find(name);
  return found == paths_.end() ? nullptr : &found->second;
}

QueuedPath& Queue::find_or_add(const std::string& name) {
  auto& [key, path] = *paths_.try_emplace(name).first;
  path.name = &key;
  return path;
}

void Queue::add(Entry&& entry, Instant now) {
  QueuedPath* known = find(entry.change.path);
  const bool is_idle = known == nullptr || known->state == State::Idle;
  if (is_idle && !entry.is_work()) {
    if (known != nullptr) retire(*known, now);
    return pass_(std::move(entry));
  }

  const uint64_t turn = entry.turn = ++turns_;
  QueuedPath& path = known != nullptr ? *known : find_or_add(entry.change.path);
  const bool is_news = entry.is_work() || (kRemoved.has(entry.change.kind) &&
                                           entry.outcome == Receipt::Outcome::Noted);
  path.has_new_content |= entry.is_work() && entry.change.is_added_file();
  merge(path, std::move(entry));
  if (is_idle) {
    holding_markers_.insert(holding_markers_.end(), path.since = turn);
    go_on(path, turn, now);
  } else if (is_news && path.is_waiting()) {
    set_state(path, State::Delayed, std::min(path.due, path.record().earliest));
  }
}

void Queue::remember(const std::string& name, Instant now,
                     const std::function<void(PathRecord&)>& edit) {
  QueuedPath& path = find_or_add(name);
  edit(path.record());
  if (path.state == State::Idle) retire(path, now);
}

/// A file can change again while its command runs. Those changes wait behind the running ones. An
/// entry that needs no work must not hide one that does, but stands for others like itself.
void Queue::merge(QueuedPath& path, Entry&& entry) {
  std::list<Entry>& entries = path.entries;
  const auto is_open = [&] {
    return !entries.empty() && (path.state != State::Running || entries.back().turn > path.turn);
  };
  if (entry.outcome == Receipt::Outcome::Retimed) {
    if (is_open() && entries.back().outcome == entry.outcome) {
      entries.back().change.stamp = entry.change.stamp;
      entries.back().is_heard = entries.back().is_heard && entry.is_heard;
      return;
    }
  } else {
    const bool absorbs = entry.is_work() && (merges_ || path.is_waiting());
    while (is_open() && (!entries.back().is_work() || absorbs ||
                         (entry.is_work() && entries.back().is_provisional))) {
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

/// Puts a path that has work in line, unless its record asks for a pause.
void Queue::go_on(QueuedPath& path, uint64_t turn, Instant now) {
  set_state(path, State::Ready, kNever, turn);
  if (!path.stored || path.stored->changes.count == 0 || path.stored->earliest <= now) return;
  path.stored->reason = "has changed during its command";
  delay(path, State::Delayed, path.stored->earliest);
}

/// For a path that has no entries.
void Queue::retire(QueuedPath& path, Instant now) {
  const std::optional<Duration> life = path.stored ? path.stored->life() : 0s;
  Instant due = life > 0s ? now + *life : kNever;
  if (!life && path.stored->relapse) due = path.stored->relapse->due;
  path.has_new_content = false;
  set_state(path, State::Idle, due);
  if (life == 0s) paths_.erase(paths_.find(*path.name));
}

void Queue::wake(Instant now) {
  while (next_due() <= now) {
    QueuedPath& path = *timers_.extract(timers_.begin()).mapped();
    if (path.state != State::Idle) {
      wake(path);
    } else if (path.record().relapse) {
      add({.change = path.record().relapse->file, .is_provisional = true}, kNever);
    } else {
      paths_.erase(paths_.find(*path.name));
    }
  }
}

void Queue::wake(QueuedPath& path) {
  if (path.is_waiting()) set_state(path, State::Ready);
}

Entry& Queue::take(QueuedPath& path) {
  sys::ensure(&path == next(), "paths are taken in their turn");
  ready_.erase(ready_.begin());
  const auto entry = path.taken > 0 ? path.cursor : path.entries.begin();
  sys::ensure(entry->is_work(), "a path's entries start with work");
  ++path.taken;
  ++taken_;
  path.turn = entry->turn;
  path.cursor = std::find_if(std::next(entry), path.entries.end(), std::mem_fn(&Entry::is_work));
  if (path.cursor != path.entries.end() && !merges_) ready_[path.cursor->turn] = &path;
  return *entry;
}

void Queue::start(QueuedPath& path) {
  sys::ensure(path.state == State::Ready && path.taken > 0, "a path has one run at a time");
  if (path.cursor != path.entries.end()) ready_.erase(path.cursor->turn);
  path.state = State::Running;
}

Entry Queue::pop(QueuedPath& path) {
  sys::ensure(path.state == State::Running && path.taken > 0, "only running work is concluded");
  pass_leading(path);
  Entry entry = std::move(path.entries.front());
  path.entries.pop_front();
  --path.taken;
  --taken_;
  --work_;
  return entry;
}

bool Queue::release(QueuedPath& path, Instant now) {
  sys::ensure(path.taken == 0, "each change that was run has a receipt");
  stop_holding_markers(path);
  pass_leading(path);
  if (path.entries.empty()) {
    retire(path, now);
    return false;
  }
  path.has_new_content = path.entries.front().change.is_added_file();
  // A batch keeps the order of its events. Otherwise a busy file must not stay first in line.
  go_on(path, merges_ ? 0 : path.entries.front().turn, now);
  return true;
}

void Queue::delay(QueuedPath& path, State state, Instant due) {
  taken_ -= std::exchange(path.taken, 0);
  std::list<Entry>& entries = path.entries;
  Entry& last = *std::find_if(entries.rbegin(), entries.rend(), std::mem_fn(&Entry::is_work));
  const bool has_news = path.state == State::Running && last.turn > path.turn;
  for (; &entries.front() != &last; entries.pop_front()) {
    if (!entries.front().is_work()) continue;
    supersede(entries.front().change, last.change);
    --work_;
  }
  set_state(path, has_news ? State::Delayed : state,
            has_news ? std::min(due, path.record().earliest) : due);
}

void Queue::hear_later_entries(QueuedPath& path, Instant now) {
  for (Entry& entry : path.entries) {
    const bool was_work = entry.is_work();
    if (entry.turn > path.turn) path.listen(entry, now);
    if (was_work && !entry.is_work()) --work_;
  }
}

/// Without a `turn`, the path goes to the end of the line.
void Queue::set_state(QueuedPath& path, State state, Instant due, uint64_t turn) {
  timers_.erase({path.due, path.turn});
  if (path.state == State::Ready) ready_.erase(path.turn);
  if (path.is_waiting()) --(path.state == State::Parked ? parked_ : delayed_);
  path.state = state;
  if (path.is_waiting()) ++(path.state == State::Parked ? parked_ : delayed_);
  path.due = due;
  path.turn = turn != 0 ? turn : ++turns_;
  if (state == State::Ready) ready_[path.turn] = &path;
  if (due != kNever) timers_[{due, path.turn}] = &path;
}

void Queue::pass_leading(QueuedPath& path) {
  for (; !path.entries.empty() && !path.entries.front().is_work(); path.entries.pop_front()) {
    pass_(std::move(path.entries.front()));
  }
}

bool Queue::take_marker() {
  const uint64_t first_holder = holding_markers_.empty() ? UINT64_MAX : *holding_markers_.begin();
  const bool is_due = !markers_.empty() && markers_.front() < first_holder;
  if (is_due) markers_.pop_front();
  return is_due;
}

std::vector<QueuedPath*> Queue::paths() {
  std::vector<QueuedPath*> all;
  for (auto& [name, path] : paths_) {
    if (path.state != State::Idle) all.push_back(&path);
  }
  return all;
}

}  // namespace dirwatch::deliver
