#pragma once

#include <deque>
#include <functional>
#include <list>
#include <map>
#include <memory>
#include <unordered_map>

#include "model/receipt.h"

namespace dirwatch::deliver {

/// These show that a file is another version, even if it has the stamp of the one before.
constexpr EventSet kLiveArrivals{EventKind::CloseWrite, EventKind::MovedTo};

/// A change that waits for its receipt.
struct Entry {
  Change change;
  /// Done for one that is to be worked on. The others only keep their order.
  Receipt::Outcome outcome = Receipt::Outcome::Done;
  /// It stands for an event that may yet come, and gives way to that.
  bool is_stand_in = false;
  WallTime former_mtime{};
  uint64_t turn = 0;

  bool is_work() const { return outcome == Receipt::Outcome::Done; }
  Receipt receipt() && {
    return {.change = std::move(change), .outcome = outcome, .former_mtime = former_mtime};
  }
};

/// How far the work on a path has come, once that has taken more than one job.
struct Progress {
  uint64_t failures = 0;  ///< Attempts that count against --retries.
  uint64_t attempts = 0;
  uint64_t reruns = 0;    ///< Runs in a row during which the file changed.
  uint64_t rewrites = 0;  ///< The last of those in which it kept its inode.
  std::string_view rerun{};
  std::string label{};
  std::string reason{};  ///< Why it waits.
  Stamp seen{};          ///< At the last look.
  Instant seen_since{};
  Instant earliest{};  ///< A new event brings it forward no further than this.
  uint64_t looks = 0;  ///< At the disk, which found it unfinished.
  uint64_t holds = 0;  ///< Turns that it has missed because the watcher held it.
};

/// The entries of one path. The first is always work.
struct Lane {
  enum class State : uint8_t {
    Ready,
    Running,
    Delayed,  ///< Until `due`.
    Parked,   ///< For a companion, which is not delivery's business. It may have a `due` too.
  };

  std::list<Entry> entries;
  State state = State::Ready;
  bool has_new_content = false;  ///< An addition has come that has not been handled.
  uint32_t taken = 0;            ///< So many of its work entries are running.
  uint64_t turn = 0;
  uint64_t since = 0;  ///< Markers after this turn wait for it.
  Instant due = kNever;
  std::unique_ptr<Progress> history{};

  const std::string& path() const { return entries.front().change.path; }
  Progress& progress() { return *(history ? history : history = std::make_unique<Progress>()); }
};

struct Waiting {
  std::string path;
  std::string reason;
};

/// The changes that wait for a job. Those of one path share a lane, which keeps them in order and
/// lets them merge. A lane that has to wait holds up no other, and comes back last in line.
class Queue {
 public:
  /// Gets the entries that need no work, when their turn comes.
  using Pass = std::function<void(Entry&&)>;

  /// With `merges`, a change stands for all that wait before it in its lane.
  Queue(bool merges, Pass pass) : merges_(merges), pass_(std::move(pass)) {}

  Lane* find(const std::string& path);
  void add(Entry&& entry);

  /// Makes the lanes that are due ready.
  void wake(Instant now);
  void wake(Lane& lane);
  Instant next_due() const { return timers_.empty() ? kNever : timers_.begin()->first.first; }
  /// The next work entry of the first lane that is ready, now taken; null if there is none.
  std::pair<Lane*, Entry*> take();
  /// Ends a series of take().
  void start(Lane& lane);

  /// Gives up the first entry of a running lane. Its path stays valid until release().
  Entry pop(Lane& lane);
  /// Has what is left of a running lane come up again. Returns false if nothing is.
  bool release(Lane& lane, const std::string& path);
  /// Has a running lane wait, with only the latest of its changes. Returns whether that is one
  /// that came during the run.
  bool delay(Lane& lane, Lane::State state, Instant due);
  /// Lets `revise` turn the entries that came during a run into ones that need no work.
  void revise(Lane& lane, const std::function<void(Entry&)>& revise);

  /// Keeps a marker until the lanes that are here now have had their turn.
  void add_marker();
  bool take_marker();
  void stop_holding_markers(Lane& lane);

  /// The work entries: all of them, and those that are neither running nor waiting.
  size_t work() const { return work_; }
  size_t ready_work() const { return work_ - taken_ - delayed_ - parked_; }
  size_t taken() const { return taken_; }
  size_t ready_lanes() const { return ready_.size(); }
  size_t delayed() const { return delayed_; }
  size_t parked() const { return parked_; }
  /// The paths that have waited longest.
  std::vector<Waiting> waiting(size_t limit) const;
  std::optional<WallTime> oldest_owed() const;

 private:
  struct Marker {
    uint64_t turn;
    size_t lanes_ahead;
  };

  void merge(Lane& lane, Entry&& entry);
  void set_state(Lane& lane, Lane::State state, Instant due = kNever);
  void pass_leading(Lane& lane);

  bool merges_;
  Pass pass_;
  std::unordered_map<std::string, Lane> lanes_;
  std::map<uint64_t, Lane*> ready_;
  std::map<std::pair<Instant, uint64_t>, Lane*> timers_;
  std::unordered_map<Lane*, std::list<Entry>::iterator> cursors_;  ///< During a series of take().
  std::deque<Marker> markers_;
  size_t holding_markers_ = 0;
  uint64_t turns_ = 0;
  size_t work_ = 0;
  size_t taken_ = 0;
  size_t delayed_ = 0;
  size_t parked_ = 0;
};

}  // namespace dirwatch::deliver
