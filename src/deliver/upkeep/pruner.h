#pragma once

#include "deliver/listener.h"
#include "deliver/upkeep/chores.h"

namespace dirwatch::deliver {

/// For --prune: removes the directories that dirwatch's own moves and deletions have emptied.
struct Pruner {
  const DeliveryOptions& options;
  Chores& chores;
  DeliveryListener& listener;
  /// Told before a directory is removed, since the event for that can come before the job has
  /// ended, and told again, with false, if it has stayed.
  std::function<void(const std::string& directory, bool is_going)> expect;
  std::unordered_set<std::string> planned{};  ///< The paths that a dry run would remove.

  /// For a file that has left its directory or, in a dry run, would.
  void note_gone(const Change& file, Instant now);

 private:
  void add(const Change& directory, Instant due);
  void plan(const Change& directory, const std::vector<std::string>& names, Instant now);
};

}  // namespace dirwatch::deliver
