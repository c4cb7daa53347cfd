#include "compat/unheard_moves.h"

#include <algorithm>
#include <utility>

namespace dirwatch::compat {

void UnheardMoves::note(const sys::InotifyEvent& event) {
  if (event.mask == IN_MOVED_FROM) departures_[event.cookie] = {event.wd, event.name};
  if (event.mask == IN_MOVED_TO) departures_.erase(event.cookie);
}

void UnheardMoves::restore(std::vector<Listing>& listings, KernelEvents& events) {
  if (listings.empty()) return;
  for (const sys::InotifyEvent& event : events) note(event);
  std::multimap<std::string, std::pair<int, uint32_t>> by_name;
  for (const auto& [cookie, from] : departures_) by_name.insert({from.name, {from.parent, cookie}});

  std::multimap<uint32_t, sys::InotifyEvent> arrivals;  // By cookie, which is 0 if none is known.
  for (Listing& listing : listings) {
    std::erase_if(listing.entries, [&](const auto& entry) {
      const std::string& name = entry.first;
      if (!listing.made || entry.second == sys::FileType::Directory) return false;
      const auto [first, last] = by_name.equal_range(name);
      const auto seen = std::find_if(
          first, last, [&](const auto& it) { return may_feed(it.second.first, listing.wd); });
      if (seen == last && !listing.older.contains(name)) return false;
      const uint32_t cookie = seen == last ? 0 : by_name.extract(seen).mapped().second;
      arrivals.insert({cookie, {listing.wd, IN_MOVED_TO, cookie, name}});
      return true;
    });
  }

  // Each follows its MOVED_FROM. If that has been handled already, or never came, it goes first.
  for (sys::InotifyEvent& event : std::exchange(events, {})) {
    const auto arrival = event.mask == IN_MOVED_FROM ? arrivals.find(event.cookie) : arrivals.end();
    events.push_back(std::move(event));
    if (arrival != arrivals.end()) events.push_back(std::move(arrivals.extract(arrival).mapped()));
  }
  for (auto at = arrivals.rbegin(); at != arrivals.rend(); ++at) events.push_front(at->second);
}

/// A name alone proves little where each upload comes in a new folder, under the same name, and is
/// taken away from there. So it counts only from above, or from a directory of long standing.
bool UnheardMoves::may_feed(int from, int to) {
  const Watch* source = tree_.find(from);
  return source != nullptr && from != to && (source->is_initial || tree_.is_within(to, from));
}

}  // namespace dirwatch::compat
