#pragma once

#include <set>

#include "sys/text.h"
#include "watch/bindings.h"
#include "watch/holds.h"
#include "watch/inbox.h"
#include "watch/reporter.h"
#include "watch/scan/findings.h"

namespace dirwatch {

/// What the parts of the watcher share: the tree, and every list that points into it.
struct Workspace {
  Workspace(WatchOptions watch_options, std::shared_ptr<Kernel> system, WatchListener& listener)
      : options(std::move(watch_options)), kernel(std::move(system)), listener(listener) {}

  const WatchOptions options;
  const std::shared_ptr<Kernel> kernel;
  WatchListener& listener;
  Instant now;
  Instant last_activity;  ///< When a selected file was last seen to change.

  std::map<uint64_t, Root> roots;
  Inbox inbox{*kernel};
  Bindings bindings{*kernel};
  Holds holds;
  Reporter reporter{options, listener};
  Findings departures{options.sort_by_nanoseconds};
  Findings arrivals{options.sort_by_nanoseconds};

  std::set<uint64_t> to_survey;                        ///< Roots that may lead somewhere new.
  std::map<Directory*, EventKind> to_scan;             ///< With the event that their files get.
  std::map<Directory*, EventKind> to_scan_after_move;  ///< Their old names are still in the tree.
  std::set<Directory*> to_retry;                       ///< At the next sync.
  std::set<Directory*> to_poll;

  template <typename... Args>
  void warn(fmt::format_string<Args...> format, Args&&... args) {
    listener.on_warning(sys::vformatted(format, fmt::make_format_args(args...)));
  }

  /// Takes a directory off every list. Its files stay known.
  void detach(Directory& directory);
  void detach_subtree(Directory& top);
  /// Whether a waiting event takes the directory away. If so it is detached at once, since after a
  /// gap it may have been elsewhere for some time.
  bool detach_if_departing(Directory& top);
  /// Tells the user once, and has it tried again at each sync.
  void note_unreadable(Directory& directory, int error);
  void note_long_path(Directory& directory);
};

}  // namespace dirwatch
