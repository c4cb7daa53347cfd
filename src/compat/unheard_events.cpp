#include "compat/unheard_events.h"

#include <algorithm>
#include <utility>

namespace dirwatch::compat {
namespace {

/// Takes a listing back to what was there before the event.
void undo(const sys::InotifyEvent& event, Listing& listing) {
  if ((event.mask & (IN_CREATE | IN_MOVED_TO)) != 0) listing.entries.erase(event.name);
  if ((event.mask & (IN_DELETE | IN_MOVED_FROM)) == 0) return;
  if ((event.mask & IN_ISDIR) != 0) listing.entries[event.name] = sys::FileType::Directory;
  listing.entries.try_emplace(event.name, sys::FileType::File);
}

}  // namespace

void UnheardEvents::note(const sys::InotifyEvent& event) {
  if (event.mask == IN_MOVED_FROM) departures_[event.cookie] = {event.wd, event.name};
  if (event.mask == IN_MOVED_TO) departures_.erase(event.cookie);
}

void UnheardEvents::restore(Listings& listings, KernelEvents& events) {
  if (listings.empty()) return;
  for (auto event = events.rbegin(); event != events.rend(); ++event) {
    if (const auto found = listings.find(event->wd); found != listings.end())
      undo(*event, found->second);
  }
  for (const sys::InotifyEvent& event : events) note(event);
  std::multimap<std::string, std::pair<int, uint32_t>> by_name;
  for (const auto& [cookie, from] : departures_) by_name.insert({from.name, {from.parent, cookie}});

  std::multimap<uint32_t, sys::InotifyEvent> arrivals;  // By cookie, which is 0 if none is known.
  for (auto& [wd, listing] : listings) {
    std::erase_if(listing.entries, [&, wd = wd, &listing = listing](const auto& entry) {
      const std::string& name = entry.first;
      if (!listing.made || entry.second == sys::FileType::Directory) return false;
      const auto [first, last] = by_name.equal_range(name);
      const auto seen =
          std::find_if(first, last, [&](const auto& it) { return may_feed(it.second.first, wd); });
      if (seen == last && !listing.older.contains(name)) return false;
      const uint32_t cookie = seen == last ? 0 : by_name.extract(seen).mapped().second;
      arrivals.insert({cookie, {wd, IN_MOVED_TO, cookie, name}});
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
bool UnheardEvents::may_feed(int from, int to) {
  const Watch* source = tree_.find(from);
  return source != nullptr && from != to && (source->is_initial || tree_.is_within(to, from));
}

}  // namespace dirwatch::compat
