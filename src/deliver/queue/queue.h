#pragma once

#include <deque>
#include <functional>
#include <list>
#include <map>
#include <unordered_map>

#include "deliver/queue/decision.h"

namespace dirwatch::deliver {

/// A change that waits for its receipt.
struct Entry {
  Change change;
  /// Done for one that is to be worked on. The others only keep their order.
  Receipt::Outcome outcome = Receipt::Outcome::Done;
  /// No event has made it, so it gives way to one that comes.
  bool is_provisional = false;
  bool is_heard = false;  ///< The record of its path has taken it in.
  WallTime former_mtime{};
  uint64_t turn = 0;

  bool is_work() const { return outcome == Receipt::Outcome::Done; }
  Receipt receipt() && {
    return {.change = std::move(change), .outcome = outcome, .former_mtime = former_mtime};
  }
};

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
  uint64_t since = UINT64_MAX;  ///< Markers after this turn wait for it.
  Instant due = kNever;
  Instant expiry = kNever;               ///< Of an idle one.
  std::unique_ptr<PathRecord> stored{};  ///< Most paths have one job, and never need a record.

  PathRecord& record() { return *(stored ? stored : stored = std::make_unique<PathRecord>()); }
};

/// A file that waits, and why.
struct Waiting {
  std::string path;
  std::string reason;
  WallTime since{};  ///< When it began to wait, for whatever reason.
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
  /// Lets `revise` turn the entries that came during a run into ones that need no work.
  void revise(QueuedPath& path, const std::function<void(Entry&)>& revise);

  /// Keeps a marker until the paths that are here now have had their turn.
  void add_marker();
  bool take_marker();
  void stop_holding_markers(QueuedPath& path);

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
  struct Marker {
    uint64_t turn;
    size_t paths_ahead;
  };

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
  std::multimap<Instant, std::string> expiries_;
  /// During a series of take(), the next work entry of each path that has one more.
  std::unordered_map<QueuedPath*, std::list<Entry>::iterator> cursors_;
  std::deque<Marker> markers_;
  size_t holding_markers_ = 0;
  uint64_t turns_ = 0;
  size_t work_ = 0;
  size_t taken_ = 0;
  size_t delayed_ = 0;
  size_t parked_ = 0;
};

}  // namespace dirwatch::deliver
