#include "watch/workspace.h"

#include <climits>

#include "sys/error.h"

namespace dirwatch {

void Workspace::detach(Directory& directory) {
  bindings.bind(directory, 0);
  holds.release_all(directory);
  to_scan.erase(&directory);
  to_scan_after_move.erase(&directory);
  to_retry.erase(&directory);
  to_poll.erase(&directory);
  directory.polled = false;
  directory.device = 0;
}

void Workspace::detach_subtree(Directory& top) {
  for (Directory* directory : top.subtree()) detach(*directory);
}

bool Workspace::detach_if_departing(Directory& top) {
  if (!inbox.departing(top)) return false;
  if (top.device != 0) detach_subtree(top);
  return true;
}

void Workspace::note_unreadable(Directory& directory, int error) {
  to_retry.insert(&directory);
  // One that has just vanished is no cause for concern: its parent will tell.
  if (std::exchange(directory.error, error) == error || sys::is_absent(error)) return;
  const bool retried = !options.scan_only && options.sync_interval > 0s;
  warn("cannot read {}: {}{}", directory.shown_path(), sys::describe(error),
       retried ? "; will keep trying" : "");
}

void Workspace::note_long_path(Directory& directory) {
  if (std::exchange(directory.told_of_long_paths, true)) return;
  warn("skipping paths longer than PATH_MAX ({} bytes) in {}", PATH_MAX, directory.shown_path());
}

}  // namespace dirwatch
