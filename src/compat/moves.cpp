#include "compat/moves.h"

namespace dirwatch::compat {

void Moves::note(const sys::InotifyEvent& event) {
  switch (event.mask) {
    case IN_MOVED_FROM | IN_ISDIR:
      forget(event.wd);
      latest_by_parent_[event.wd] = {event.name, event.cookie};
      parent_by_cookie_[event.cookie] = event.wd;
      break;
    case IN_MOVED_TO | IN_ISDIR:
      if (const auto from = parent_by_cookie_.extract(event.cookie)) {
        latest_by_parent_.at(from.mapped()).to = Place{event.wd, event.name};
      }
      break;
    case IN_IGNORED: forget(event.wd); break;
    case IN_Q_OVERFLOW: *this = {}; break;
    default: break;
  }
}

std::optional<Moves::Move> Moves::take(const Place& from) {
  const auto latest = latest_by_parent_.find(from.parent);
  if (latest == latest_by_parent_.end() || latest->second.name != from.name) return std::nullopt;
  Move move = latest->second;
  forget(from.parent);
  return move;
}

void Moves::forget(int parent) {
  if (const auto latest = latest_by_parent_.extract(parent)) {
    parent_by_cookie_.erase(latest.mapped().cookie);
  }
}

}  // namespace dirwatch::compat
