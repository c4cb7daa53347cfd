#include "compat/listing.h"

#include <set>
#include <unordered_map>

namespace dirwatch::compat {

void rewind_listings(std::vector<Listing>& listings, const KernelEvents& events) {
  if (listings.empty()) return;
  std::unordered_map<int, Listing*> by_wd;
  for (Listing& listing : listings) by_wd[listing.wd] = &listing;

  // The first arrival or departure of a name shows whether it was there before.
  constexpr uint32_t kArrival = IN_CREATE | IN_MOVED_TO;
  constexpr uint32_t kDeparture = IN_DELETE | IN_MOVED_FROM;
  std::set<Place> decided;
  for (const sys::InotifyEvent& event : events) {
    const auto listing = by_wd.find(event.wd);
    if (listing == by_wd.end() || (event.mask & (kArrival | kDeparture)) == 0) continue;
    if (!decided.insert({event.wd, event.name}).second) continue;
    auto& entries = listing->second->entries;
    if ((event.mask & kArrival) != 0) {
      entries.erase(event.name);
    } else if ((event.mask & IN_ISDIR) != 0) {
      entries[event.name] = sys::FileType::Directory;
    } else {
      entries.try_emplace(event.name, sys::FileType::File);
    }
  }
}

}  // namespace dirwatch::compat
