#pragma once

#include "watch/events/file_events.h"
#include "watch/events/recent_closes.h"
#include "watch/scan/reconciler.h"

namespace dirwatch {

/// Takes each inotify event to the directories and roots that it concerns, and handles those that
/// are about directories. A renamed directory is a subtree that leaves and one that arrives,
/// because by the time its events are read the rename may have been undone.
class Dispatcher {
 public:
  Dispatcher(const WatchContext& context, Tree& tree, Reporter& reporter, EventQueue& queue,
             WatchTable& watches, RescanQueue& rescans, PendingFiles& pending,
             Reconciler& reconciler)
      : options_(context.options),
        tree_(tree),
        reporter_(reporter),
        queue_(queue),
        watches_(watches),
        rescans_(rescans),
        pending_(pending),
        reconciler_(reconciler),
        files_(context, reporter, queue, watches, rescans, pending) {}

  /// Handles the queue's next event.
  void dispatch();
  size_t overflows() const { return overflows_; }

 private:
  bool is_superseded(const sys::InotifyEvent& event) const;
  void on_overflow();
  void on_anchor(Root& root, const sys::InotifyEvent& event, bool was_closed);
  void on_self(Directory& directory, uint32_t mask);
  void check_subdirectory(Directory& parent, const std::string& name);
  void on_subdirectory(Directory& parent, const sys::InotifyEvent& event);
  void arrive(Directory& parent, const std::string& name, EventKind kind);
  void depart(Directory& parent, const std::string& name, EventKind kind,
              const std::optional<Reconciler::NewPlace>& new_place = {});
  std::optional<Reconciler::NewPlace> new_place_of(Directory& parent,
                                                   const sys::InotifyEvent& event);
  bool is_directory(Directory& parent, const std::string& name);

  const WatchOptions& options_;
  Tree& tree_;
  Reporter& reporter_;
  EventQueue& queue_;
  WatchTable& watches_;
  RescanQueue& rescans_;
  PendingFiles& pending_;
  Reconciler& reconciler_;
  FileEvents files_;
  RecentCloses closes_;
  std::vector<Directory*> served_;
  size_t overflows_ = 0;
};

}  // namespace dirwatch
