#include "watch/apply/moving_uploads.h"

#include <climits>

namespace dirwatch {

void MovingUploads::on_leaving(Directory& top, uint32_t cookie) {
  if (std::exchange(cookie_, cookie) != cookie) clear();
  if (top.held == 0 || !core_.queue.is_rename_of(cookie, top.wd)) return;
  const size_t below_at = top.path().size();
  for (Directory* directory : top.subtree()) {
    const std::string below = directory->path().substr(below_at);
    const bool is_reached =
        directory == &top || directories_.contains(directory->parent->path().substr(below_at));
    if (directory->held == 0 || directory->wd <= 0 || !is_reached) continue;
    if (directories_.emplace(below, Watch{directory->wd, directory->file_system}).second) {
      core_.watches.retain(directory->wd);
    }
    for (const auto& [name, file] : directory->holds) {
      if (file.hold.last_seen == LastSeen::Written)
        uploads_.emplace(below + name, file.hold.before);
    }
  }
}

void MovingUploads::on_arriving(Directory& top, uint32_t cookie) {
  if (cookie != cookie_) return;
  const size_t below_at = top.path().size();
  for (const auto& [below, before] : uploads_) {
    const std::string path = top.path(below);
    if (path.size() >= PATH_MAX || !top.root.scope->covers(top.root.below(path), false)) continue;
    Directory& directory = top.descend(sys::directory_prefix(below));
    for (Directory* at = &directory; at != top.parent; at = at->parent) {
      const Watch& watch = directories_.at(at->path().substr(below_at));
      at->file_system = watch.file_system;
      core_.watches.bind(*at, watch.wd);
    }
    pending_.note({directory, sys::base_name(below)},
                  sighting::Touched{LastSeen::Written, EventKind::MovedTo, {}, before});
  }
}

void MovingUploads::clear() {
  for (const auto& [below, watch] : directories_) core_.watches.release(watch.wd);
  directories_.clear();
  uploads_.clear();
}

}  // namespace dirwatch
