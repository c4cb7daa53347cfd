#pragma once

#include "watch/tree/event_queue.h"
#include "watch/tree/mounts.h"
#include "watch/tree/poll_schedule.h"
#include "watch/tree/rescan_queue.h"
#include "watch/tree/watch_table.h"

namespace dirwatch {

/// The lowest layer of the watcher, which all the parts above it work on: the picture of the disk,
/// what feeds it, and the way out to the listener.
struct Core : WatchContext {
  explicit Core(WatchContext context) : WatchContext(std::move(context)) {}

  Tree tree{options};
  FailedFiles failed;
  Reporter reporter{*this, tree, failed, [this](Directory& directory, const std::string& name) {
                      rescans.request_name(directory, name, EventKind::Existing);
                    }};
  EventQueue queue{*this};
  WatchTable watches{*kernel};
  RescanQueue rescans{options, reporter};
  PollSchedule polls;
  Mounts mounts{listener};
  /// --until line= does not care whether a file is finished. So with it, each selected file that
  /// may have changed goes to this function in place of PendingFiles, and none is held or reported.
  std::function<void(const FileRef& file, bool was_written)> line_reader;
};

}  // namespace dirwatch
