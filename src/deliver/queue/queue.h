#pragma once

#include <deque>
#include <functional>
#include <list>
#include <map>
#include <set>
#include <unordered_map>

#include "deliver/queue/decision.h"

namespace dirwatch::deliver {

/// One path in the queue: its entries, of which the first is always work, and its record.
struct QueuedPath {
  enum class State : uint8_t {
    Idle,  ///< It has no entries, and is here for its record.
    Ready,
    Running,
    Delayed,  ///< Until `due`.
    Parked,   ///< For a companion, which is not delivery's business. It may have a `due` too.
  };

  const std::string* name = nullptr;
  std::list<Entry> entries{};
  State state = State::Idle;
  bool has_new_content = false;  ///< An addition has come that has not been handled.
  uint32_t taken = 0;            ///< So many of its work entries are running.
  uint64_t turn = 0;
  uint64_t since = 0;    ///< The turn at which it last got work, having had none.
  Instant due = kNever;  ///< For an idle one, that of its relapse or else the end of its record.
  std::list<Entry>::iterator cursor{};   ///< During a series of take(), its next work entry.
  std::unique_ptr<PathRecord> stored{};  ///< Most paths have one job, and never need a record.

  bool is_waiting() const { return state == State::Delayed || state == State::Parked; }
  /// Has the record take in an entry, once. That may turn out to need no work.
  void listen(Entry& entry, Instant now) const;
  PathRecord& record() { return *(stored ? stored : stored = std::make_unique<PathRecord>()); }
};

/// The changes that wait for a job. Those of one path are kept in order, and may merge. A path that
/// has to wait holds up no other, and comes back last in line.
class Queue {
 public:
  using State = QueuedPath::State;
  /// Gets the entries that need no work, when their turn comes.
  using Pass = std::function<void(Entry&&)>;

  /// With `merges`, a change stands for all that wait before it on its path.
  Queue(bool merges, Pass pass) : merges_(merges), pass_(std::move(pass)) {}

  QueuedPath* find(const std::string& name);
  void add(Entry&& entry, Instant now);
  /// Lets `edit` change the record of a path, which is then kept for as long as it says.
  void remember(const std::string& name, Instant now, const std::function<void(PathRecord&)>& edit);

  /// Makes the paths that are due ready, and forgets the records that have expired.
  void wake(Instant now);
  void wake(QueuedPath& path);
  Instant next_due() const { return timers_.empty() ? kNever : timers_.begin()->first.first; }

  /// The first path that is ready; null if there is none.
  QueuedPath* next() const { return ready_.empty() ? nullptr : ready_.begin()->second; }
  /// Takes its next work entry.
  Entry& take(QueuedPath& path);
  /// Ends a series of take().
  void start(QueuedPath& path);

  /// Gives up the first entry of a running path.
  Entry pop(QueuedPath& path);
  /// Has what is left of a running path come up again. Returns false if nothing is.
  bool release(QueuedPath& path, Instant now);
  /// Has a path wait, with only the latest of its changes.
  void delay(QueuedPath& path, State state, Instant due);
  /// Has the record take in the entries that came during a run.
  void hear_later_entries(QueuedPath& path, Instant now);

  /// Keeps a marker until the paths that are here now have had their turn.
  void add_marker() { markers_.push_back(++turns_); }
  bool take_marker();
  void stop_holding_markers(const QueuedPath& path) { holding_markers_.erase(path.since); }

  /// The work entries: all of them, and those that are neither running nor waiting.
  size_t work() const { return work_; }
  size_t ready_work() const { return work_ - taken_ - delayed_ - parked_; }
  size_t taken() const { return taken_; }
  size_t ready_paths() const { return ready_.size(); }
  size_t delayed() const { return delayed_; }
  size_t parked() const { return parked_; }
  /// All that have work, in no particular order.
  std::vector<QueuedPath*> paths();

 private:
  QueuedPath& find_or_add(const std::string& name);
  void merge(QueuedPath& path, Entry&& entry);
  void go_on(QueuedPath& path, uint64_t turn, Instant now);
  void retire(QueuedPath& path, Instant now);
  void set_state(QueuedPath& path, State state, Instant due = kNever, uint64_t turn = 0);
  void pass_leading(QueuedPath& path);

  bool merges_;
  Pass pass_;
  std::unordered_map<std::string, QueuedPath> paths_;
  std::map<uint64_t, QueuedPath*> ready_;
  std::map<std::pair<Instant, uint64_t>, QueuedPath*> timers_;
  std::deque<uint64_t> markers_;        ///< Their turns.
  std::set<uint64_t> holding_markers_;  ///< The `since` of each path that later markers wait for.
  uint64_t turns_ = 0;
  size_t work_ = 0;
  size_t taken_ = 0;
  size_t delayed_ = 0;
  size_t parked_ = 0;
};

}  // namespace dirwatch::deliver
