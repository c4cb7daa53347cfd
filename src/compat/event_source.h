#pragma once

#include <functional>
#include <set>
#include <string>

#include "compat/crawler.h"
#include "compat/event.h"
#include "compat/messages.h"
#include "compat/moves.h"
#include "compat/options.h"
#include "compat/own_reads.h"
#include "compat/path_filter.h"
#include "compat/unclosed_files.h"
#include "compat/unheard_moves.h"
#include "compat/watch_tree.h"
#include "sys/pacer.h"
#include "sys/poller.h"

namespace dirwatch::compat {

/// The kernel's events for the targets, with their paths. With -r it adds the CREATE and
/// CLOSE_WRITE of whatever got into a new directory before its watch did, once each, or the
/// MOVED_TO of a file that was moved there.
class EventSource {
 public:
  using Receiver = std::function<void(const Event&)>;

  /// `excluded` holds the @paths. Throws if the kernel refuses an inotify instance.
  EventSource(const Options& options, std::set<std::string> excluded, const PathFilter& filter,
              const Messages& messages);

  /// Returns when the watches for one target are in place, and throws if they cannot be.
  void watch(const std::string& path);

  /// Sleeps for a moment during a storm, so that its events are read in batches.
  void pace() const;
  /// Has `poller` end its wait when collect() has work.
  void prepare(sys::Poller& poller) const;

  /// Does a slice of work without waiting. Passes on the events that pass the filter and were
  /// either asked for, or tell that the kernel ended one of the initial watches.
  void collect(Instant now, Receiver receiver);

  /// Whether a file that is already there may yet get a made-up CLOSE_WRITE.
  bool is_deciding() const { return !unclosed_.empty(); }

 private:
  /// Returns 0 or an errno value.
  int try_watch(const std::string& path);
  void announce(const Listing& listing, Instant now);
  void handle(const sys::InotifyEvent& event);
  void request_directory(const sys::InotifyEvent& event);
  void recover_from_overflow();
  void report(const sys::InotifyEvent& event);

  const Options& options_;
  const PathFilter& filter_;
  const Messages& messages_;
  WatchTree tree_;
  OwnReads own_reads_;
  Crawler crawler_;
  UnclosedFiles unclosed_;
  Moves moves_;
  UnheardMoves unheard_;
  sys::Pacer pacer_;
  KernelEvents unhandled_;
  Receiver receiver_;    ///< During collect().
  std::string watched_;  ///< The path of the latest event.
  bool directories_moved_ = false;
  bool has_warned_of_mount_ = false;
};

}  // namespace dirwatch::compat
