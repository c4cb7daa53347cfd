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
  Dispatcher(Core& core, PendingFiles& pending, LinkTable& links, Reconciler& reconciler)
      : core_(core), pending_(pending), links_(links), reconciler_(reconciler) {}

  /// Handles the next event that matters, and returns how many it has taken from the queue.
  size_t dispatch();
  /// For a watcher that drops the events which are waiting.
  void stop() { uploads_.clear(); }
  size_t overflows() const { return overflows_; }

 private:
  size_t count_superseded() const;
  void handle(const sys::InotifyEvent& event);
  void on_overflow();
  void on_anchor(Root& root, const sys::InotifyEvent& event, bool was_closed);
  void serve(Directory& directory, const sys::InotifyEvent& event, bool was_closed);
  bool on_link(Directory& holder, const sys::InotifyEvent& event);
  void on_way(Link& link, const sys::InotifyEvent& event, bool was_closed);
  void on_self(Directory& directory, uint32_t mask);
  void check_subdirectory(Directory& parent, const std::string& name);
  void on_subdirectory(Directory& parent, const sys::InotifyEvent& event);
  void arrive(Directory& parent, const std::string& name, EventKind kind);
  void depart(Directory& parent, const std::string& name, EventKind kind);
  bool is_directory(Directory& parent, const std::string& name);

  Core& core_;
  const WatchOptions& options_ = core_.options;
  PendingFiles& pending_;
  LinkTable& links_;
  Reconciler& reconciler_;
  FileEvents linked_files_{core_, pending_};  ///< For the events of a file that a link leads to.
  /// With --follow, a rename happens on each path to its directory, and the halves must not be
  /// mixed up. So the nth path of each event has the nth of these.
  std::deque<FileEvents> files_{linked_files_};
  size_t turn_ = 0;
  RecentCloses closes_;
  MovingUploads uploads_{core_, pending_};
  std::vector<Directory*> served_;
  size_t overflows_ = 0;
};

}  // namespace dirwatch
