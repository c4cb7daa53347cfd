#pragma once

#include <functional>

#include "compat/unclosed_files.h"
#include "compat/unheard_events.h"
#include "sys/pacer.h"
#include "sys/poller.h"

namespace dirwatch::compat {

/// The kernel's events for the targets, with their paths. With -r it adds the CREATE and
/// CLOSE_WRITE of whatever got into a new directory before its watch did, once each, or the
/// MOVED_TO of a file that was moved there.
class EventSource {
 public:
  using Receiver = std::function<void(std::string_view watched, const sys::InotifyEvent&)>;

  /// Throws if the kernel refuses an inotify instance.
  explicit EventSource(const Options& options);

  /// Returns when the watches for one target are in place, and throws if they cannot be.
  void watch(const std::string& path);
  /// Waits until collect() has work, or for whatever else `poller` has been given.
  void wait(sys::Poller& poller) const;
  /// Does a slice of work without waiting. Passes on the events that pass the filter and were
  /// either asked for, or tell that the kernel ended one of the initial watches.
  void collect(Instant now, Receiver receiver);
  /// Whether a file that is already there may yet get a made-up CLOSE_WRITE.
  bool is_deciding() const { return !unclosed_.empty(); }

 private:
  void announce(int wd, const Listing& listing, Instant now);
  void handle(const sys::InotifyEvent& event);
  void report(const sys::InotifyEvent& event);

  const Options& options_;
  WatchTree tree_;
  Crawler crawler_{options_, tree_};
  UnclosedFiles unclosed_{tree_};
  UnheardEvents unheard_{tree_};
  sys::Pacer pacer_;
  KernelEvents unhandled_;
  Receiver receiver_;    ///< During collect().
  std::string watched_;  ///< The path of the latest event.
  bool has_warned_of_mount_ = false;
};

}  // namespace dirwatch::compat
