#pragma once

#include "watch/file_events.h"
#include "watch/reconciler.h"
#include "watch/uploads.h"

namespace dirwatch {

/// Takes each inotify event to the directories and roots that it concerns, and handles those that
/// are about directories. A renamed directory is a subtree that leaves and one that arrives,
/// because by the time its events are read the rename may have been undone.
class Dispatcher {
 public:
  Dispatcher(Workspace& work, Finisher& finisher, Reconciler& reconciler)
      : work_(work),
        finisher_(finisher),
        reconciler_(reconciler),
        files_(work, finisher),
        uploads_(work, finisher) {}

  /// Handles the inbox's next event.
  void dispatch();
  size_t overflows() const { return overflows_; }

 private:
  bool is_superseded(const sys::InotifyEvent& event) const;
  void on_overflow();
  void on_anchor(Root& root, const sys::InotifyEvent& event);
  void on_self(Directory& directory, uint32_t mask);
  void check_subdirectory(Directory& parent, const std::string& name);
  void on_subdirectory(Directory& parent, const sys::InotifyEvent& event);
  void arrive(Directory& parent, const std::string& name, EventKind kind);
  void depart(Directory& parent, const std::string& name, EventKind kind);

  Workspace& work_;
  Finisher& finisher_;
  Reconciler& reconciler_;
  FileEvents files_;
  Uploads uploads_;
  std::vector<Directory*> served_;
  size_t overflows_ = 0;
};

}  // namespace dirwatch
