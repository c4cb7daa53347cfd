#pragma once

#include <map>
#include <vector>

#include "compat/listing.h"

namespace dirwatch::compat {

/// Tells the files that were moved into a directory before its watch from those that were written
/// there. A reader that files each arrival in a new folder must not be given it again.
///
/// Birth times show most. But they come in ticks, so a file may be as old as its directory, and
/// then only a MOVED_FROM of its name that has had no MOVED_TO shows it.
class UnheardMoves {
 public:
  explicit UnheardMoves(WatchTree& tree) : tree_(tree) {}

  /// Must see every event, in order, for as long as a new directory waits for its listing.
  void note(const sys::InotifyEvent& event);
  void clear() { departures_.clear(); }

  /// Takes such files out of the listings, and puts a MOVED_TO for each among the events.
  void restore(std::vector<Listing>& listings, KernelEvents& events);

 private:
  bool may_feed(int from, int to);

  WatchTree& tree_;
  std::map<uint32_t, Place> departures_;  ///< By cookie.
};

}  // namespace dirwatch::compat
