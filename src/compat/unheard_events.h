#pragma once

#include "compat/crawler.h"

namespace dirwatch::compat {

/// Works out, from the listing of a new directory, what has happened there before its watch.
///
/// It tells the files that were moved in from those that were written there, since a reader that
/// files each arrival in a new folder must not be given it again. Birth times show most. But they
/// come in ticks, so a file may be as old as its directory, and then only a MOVED_FROM of its name
/// that has had no MOVED_TO shows it.
class UnheardEvents {
 public:
  explicit UnheardEvents(WatchTree& tree) : tree_(tree) {}

  /// Must see every event, in order, for as long as a new directory waits for its listing.
  void note(const sys::InotifyEvent& event);
  void clear() { departures_.clear(); }

  /// Leaves in the listings only the names that were made before the watch, and puts a MOVED_TO
  /// among the events for each file that was moved in by then. `events` must be all that was queued
  /// from the first watch to the last listing.
  void restore(Listings& listings, KernelEvents& events);

 private:
  bool may_feed(int from, int to);

  WatchTree& tree_;
  std::map<uint32_t, Place> departures_;  ///< By cookie.
};

}  // namespace dirwatch::compat
