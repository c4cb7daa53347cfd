#pragma once

#include "watch/apply/file_events.h"
#include "watch/apply/moving_uploads.h"
#include "watch/apply/recent_closes.h"
#include "watch/apply/reconciler.h"

namespace dirwatch {

/// Takes each inotify event to the directories and roots that it concerns, and handles those that
/// are about directories. A renamed directory is a subtree that leaves and one that arrives,
/// because by the time its events are read the rename may have been undone.
class Dispatcher {
 public:
  Dispatcher(Core& core, PendingFiles& pending, Reconciler& reconciler)
      : core_(core), pending_(pending), reconciler_(reconciler) {}

  /// Handles the next event that matters, and returns how many it has taken from the queue.
  size_t dispatch();
  /// For a watcher that drops the events which are waiting.
  void stop() { uploads_.clear(); }
  size_t overflows() const { return overflows_; }

 private:
  bool has(uint32_t mask) const { return (event_.mask & mask) != 0; }
  size_t count_superseded() const;
  bool locate_awaited(const sys::InotifyEvent& event);
  void handle();
  void on_anchor(Root& root);
  void serve(Directory& directory, HalfRename& rename);
  bool on_link(Directory& holder);
  void on_way(Link& link);
  void on_self(Directory& directory);
  void check_subdirectory(Directory& parent);
  void on_subdirectory(Directory& parent);
  void arrive(Directory& parent, EventKind kind);
  void depart(Directory& parent, EventKind kind);
  bool is_directory(Directory& parent);

  Core& core_;
  const WatchOptions& options_ = core_.options;
  PendingFiles& pending_;
  Reconciler& reconciler_;

  sys::InotifyEvent event_;  ///< The one that is being handled.
  bool was_closed_ = false;  ///< The event before it for the same file was a close.
  bool is_put_off_ = false;  ///< The next one has waited for a PATH to be located.
  /// With --follow, a rename happens on each path to its directory, and the halves must not be
  /// mixed up. So the nth path of each event has the nth of these.
  std::vector<HalfRename> renames_{HalfRename{}};
  RecentCloses closes_;
  MovingUploads uploads_{core_, pending_};
  size_t overflows_ = 0;
};

}  // namespace dirwatch
