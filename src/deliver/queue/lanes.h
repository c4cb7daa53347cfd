#pragma once

#include <deque>
#include <map>
#include <unordered_map>

#include "deliver/event.h"
#include "deliver/queue/batches.h"

namespace dirwatch {

/// The events of one path. The first is the one being worked on.
struct Lane {
  std::vector<Event> events;
  uint64_t turn = 0;  ///< Lanes are served in this order.
  Instant arrived{};
  Instant due{};  ///< Not before this.
  bool running = false;
  Batch batch{};
  uint64_t attempts = 0;  ///< Failed ones.
  uint64_t changes = 0;   ///< Runs in a row during which the file changed.
};

/// The queue of events that wait for a job. Those of one path share a lane, which keeps them in
/// order and lets them merge; a lane that has to wait holds up no other.
class Lanes {
 public:
  bool contains(const std::string& path) const { return lanes_.contains(path); }
  size_t size() const { return lanes_.size(); }
  /// The number of lanes that have more than silent events.
  size_t for_the_user() const;
  size_t ready() const { return ready_.size(); }
  Instant next_due() const { return waiting_.empty() ? kNever : waiting_.begin()->first.first; }

  void add(Event&& event, Instant now);
  /// The first lane that is due, if any.
  Lane* first(Instant now);
  /// Takes a lane out of the queue, until it is put back by one of the next two.
  void set_running(Lane& lane);
  /// Has the lane come up again at `due`, or at once if a newer event has come.
  void postpone(Lane& lane, Instant due);
  /// Ends the work on the lane's first event. Returns false if that was the end of the lane.
  bool advance(Lane& lane, Instant now);

  /// Keeps a marker until the lanes that are here now have advanced.
  void add_marker(Event&& marker);
  std::optional<Event> take_marker();

 private:
  struct Marker {
    Event event;
    uint64_t turn;
    size_t lanes_ahead;
  };

  void unqueue(Lane& lane);

  std::unordered_map<std::string, Lane> lanes_;
  std::map<uint64_t, Lane*> ready_;
  std::map<std::pair<Instant, uint64_t>, Lane*> waiting_;
  std::deque<Marker> markers_;
  uint64_t turns_ = 0;
};

}  // namespace dirwatch
