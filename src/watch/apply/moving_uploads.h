#pragma once

#include <climits>

#include "watch/pending/pending_files.h"

namespace dirwatch {

/// Carries the files that are being written across a rename of a directory above them.
///
/// Such a directory leaves the tree and is scanned under its new name. Where there is no lease,
/// that scan cannot tell which files are unfinished, so their holds are taken along. So are the
/// watches of their directories, since a close could otherwise fall between the old watch and the
/// new.
class MovingUploads {
 public:
  MovingUploads(Core& core, PendingFiles& pending) : core_(core), pending_(pending) {}

  // For the two halves of a rename, which have the same cookie. With --follow, each half comes once
  // for each path to the directory.

  void on_leaving(Directory& top, uint32_t cookie) {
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

  void on_arriving(Directory& top, uint32_t cookie) {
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

  /// Tells that a second half has been handled on all its paths.
  void on_arrived(uint32_t cookie) {
    if (cookie == cookie_) clear();
  }

  void clear() {
    for (const auto& [below, watch] : directories_) core_.watches.release(watch.wd);
    directories_.clear();
    uploads_.clear();
  }

 private:
  struct Watch {
    int wd;
    FileSystem file_system;
  };

  Core& core_;
  PendingFiles& pending_;
  uint32_t cookie_ = 0;
  // The files, and the directories on the way to them, by their paths below the one that moves.
  std::map<std::string, std::optional<Hold::Before>> uploads_;
  std::map<std::string, Watch> directories_;
};

}  // namespace dirwatch
