#include "compat/moves.h"

namespace dirwatch::compat {

void Moves::note(const sys::InotifyEvent& event) {
  switch (event.mask) {
    case IN_MOVED_FROM | IN_ISDIR: latest_by_parent_[event.wd] = {event.name, event.cookie}; break;
    case IN_MOVED_TO | IN_ISDIR:
      for (auto& [parent, move] : latest_by_parent_) {
        if (move.cookie == event.cookie) move.to = Place{event.wd, event.name};
      }
      break;
    case IN_IGNORED: latest_by_parent_.erase(event.wd); break;
    case IN_Q_OVERFLOW: *this = {}; break;
    default: break;
  }
}

std::optional<Moves::Move> Moves::take(const Place& from) {
  const auto latest = latest_by_parent_.find(from.parent);
  if (latest == latest_by_parent_.end() || latest->second.name != from.name) return std::nullopt;
  return latest_by_parent_.extract(latest).mapped();
}

}  // namespace dirwatch::compat
