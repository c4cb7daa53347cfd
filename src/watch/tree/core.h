#pragma once

#include "watch/tree/event_queue.h"
#include "watch/tree/holds.h"
#include "watch/tree/mounts.h"
#include "watch/tree/poll_schedule.h"
#include "watch/tree/reporter.h"
#include "watch/tree/watch_table.h"

namespace dirwatch {

/// The lowest layer of the watcher, which all the parts above it work on: the picture of the disk,
/// what feeds it, and the way out to the listener.
struct Core : WatchContext {
  explicit Core(WatchContext context) : WatchContext(std::move(context)) {}

  Tree tree{options};
  RescanQueue rescans{*this, tree};
  Reporter reporter{*this, tree, rescans};
  EventQueue queue{*this};
  WatchTable watches{*kernel};
  Holds holds;
  PollSchedule polls;
  Mounts mounts{listener};
  Instant last_activity;  ///< When a selected file was last seen to change.
  /// --until line= does not care whether a file is finished. So with it, each selected file that
  /// may have changed goes to this function in place of PendingFiles, and none is held or reported.
  std::function<void(const FileRef& file, bool was_written)> line_reader;
};

}  // namespace dirwatch
