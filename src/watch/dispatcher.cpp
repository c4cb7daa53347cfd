#include "watch/dispatcher.h"

#include <climits>

namespace dirwatch {
namespace {

constexpr uint32_t kWatchEnds = IN_DELETE_SELF | IN_MOVE_SELF | IN_UNMOUNT | IN_IGNORED;

}  // namespace

void Dispatcher::dispatch() {
  const sys::InotifyEvent event = work_.inbox.pop();
  if ((event.mask & IN_Q_OVERFLOW) != 0) {
    on_overflow();
    return;
  }
  if (is_superseded(event)) return;
  const bool is_departure = (event.mask & (IN_DELETE | IN_MOVE)) != 0;
  if (is_departure) work_.to_scan.merge(std::exchange(work_.to_scan_after_move, {}));
  if (!event.name.empty() || (event.mask & kWatchEnds) != 0) {
    for (Root* root : work_.bindings.roots_at(event.wd, event.name)) on_anchor(*root, event);
  }
  // Handling the event for one directory can unbind another, so each is looked up afresh.
  served_.clear();
  while (Directory* directory = work_.bindings.directory_of(event.wd, served_)) {
    served_.push_back(directory);
    if (event.name.empty()) {
      on_self(*directory, event.mask);
    } else if ((event.mask & IN_ISDIR) != 0) {
      on_subdirectory(*directory, event);
    } else {
      if (is_departure) check_subdirectory(*directory, event.name);
      files_.handle(*directory, event.name, event);
    }
  }
}

/// Most files are created, written and closed in a row, and only the last of that matters.
bool Dispatcher::is_superseded(const sys::InotifyEvent& event) const {
  if ((event.mask & ~uint32_t{IN_CREATE | IN_MODIFY | IN_ATTRIB}) != 0 || work_.inbox.empty()) {
    return false;
  }
  const sys::InotifyEvent& next = work_.inbox.front();
  return (next.mask & (IN_MODIFY | IN_CLOSE_WRITE)) != 0 && next.wd == event.wd &&
         next.name == event.name &&
         (event.mask != IN_CREATE || work_.bindings.roots_at(event.wd, event.name).empty());
}

void Dispatcher::on_overflow() {
  ++overflows_;
  work_.warn(
      "the event queue overflowed; rescanning, so no file is lost"
      " (raise fs.inotify.max_queued_events, or read faster)");
  finisher_.on_gap();
  for (const auto& [id, root] : work_.roots) work_.to_survey.insert(id);
}

void Dispatcher::on_anchor(Root& root, const sys::InotifyEvent& event) {
  if (root.is_file && root.top.wd == event.wd && (event.mask & IN_ISDIR) == 0 &&
      event.name == root.location.anchors.back().name) {
    files_.handle(root.top, sys::base_name(root.path), event);
  }
  if ((event.mask & (kNameEvents | kWatchEnds)) == 0) return;
  // From here on, its watches may tell of some other place.
  if (!root.is_file && (event.mask & IN_CREATE) == 0) work_.detach_subtree(root.top);
  work_.to_survey.insert(root.id);
}

void Dispatcher::on_self(Directory& directory, uint32_t mask) {
  Directory* parent = directory.parent;
  if ((mask & kWatchEnds) == 0) return;
  if (parent == nullptr || (mask & IN_UNMOUNT) != 0) {
    work_.detach_subtree(directory);
    work_.to_survey.insert(directory.root.id);
  } else if (parent->polled || (mask & IN_IGNORED) != 0) {
    // A parent that is watched has an event of its own for this.
    work_.detach_subtree(directory);
    work_.to_retry.insert(&directory);
  }
}

/// A scan leaves a name to the events that wait for it, and those may be about a successor of the
/// other nature.
void Dispatcher::check_subdirectory(Directory& parent, const std::string& name) {
  Directory* child = parent.child(name);
  const FileEntry* entry = parent.files.find(name);
  if (child == nullptr && (entry == nullptr || entry->type != FileType::Directory)) return;
  if (work_.kernel->stat(parent.path(name), sys::Follow::No).type != FileType::Directory) {
    depart(parent, name, EventKind::Deleted);
  } else if (child != nullptr) {
    work_.to_scan.emplace(child, EventKind::Existing);
  }
}

void Dispatcher::on_subdirectory(Directory& parent, const sys::InotifyEvent& event) {
  const std::string& name = event.name;
  files_.drop_if_lost(parent, name);
  if ((event.mask & IN_CREATE) != 0) {
    arrive(parent, name, EventKind::Existing);
  } else if ((event.mask & IN_MOVED_TO) != 0) {
    if (Directory* replaced = parent.child(name)) reconciler_.remove(*replaced, EventKind::Deleted);
    arrive(parent, name, EventKind::MovedTo);
    if (Directory* child = parent.child(name)) uploads_.arrive(*child, event.cookie);
  } else if ((event.mask & IN_DELETE) != 0) {
    depart(parent, name, EventKind::Delete);
  } else if ((event.mask & IN_MOVED_FROM) != 0) {
    if (Directory* child = parent.child(name)) uploads_.leave(*child, event.cookie);
    depart(parent, name, EventKind::MovedFrom);
    // After an exchange of two names, this one is still there, and no further event says so.
    if (work_.kernel->stat(parent.path(name), sys::Follow::No).type != FileType::Directory) return;
    work_.inbox.pull();
    if (!work_.inbox.touches(parent, name)) arrive(parent, name, EventKind::MovedTo);
  } else if (Directory* child = parent.child(name); child != nullptr && child->error != 0) {
    work_.to_scan.emplace(child, EventKind::Existing);  // Its permissions may allow it now.
  }
}

void Dispatcher::arrive(Directory& parent, const std::string& name, EventKind kind) {
  const std::string path = parent.path(name);
  const Scope& scope = *parent.root.scope;
  const bool enter = scope.enters(parent.root.below(path));
  const bool report = work_.options.directories && scope.selects_directory(parent.root.below(path));
  if ((enter || report) && path.size() >= PATH_MAX) {
    work_.note_long_path(parent);
    return;
  }
  if (enter) work_.to_scan[&parent.child_or_new(name)] = kind;
  if (!report) return;
  const FileEntry* known = parent.files.find(name);
  if (known != nullptr && known->current && kind == EventKind::Existing) return;
  const Stamp stamp = Stamp::of(work_.kernel->stat(path, sys::Follow::No), parent.file_system);
  finisher_.release(parent, name, path, kind, FileType::Directory, stamp);
}

void Dispatcher::depart(Directory& parent, const std::string& name, EventKind kind) {
  if (Directory* child = parent.child(name)) {
    reconciler_.remove(*child, kind == EventKind::Delete ? EventKind::Deleted : kind);
  }
  const std::string path = parent.path(name);
  if (!parent.root.scope->selects_directory(parent.root.below(path))) return;
  FileEntry entry{.type = FileType::Directory};
  if (FileEntry* known = parent.files.find(name); known != nullptr && known->type == entry.type) {
    entry = *known;
    parent.files.erase(*known);
    work_.holds.release(parent, name);
  }
  if (entry.announced || (kind == EventKind::Delete && !work_.options.directories)) {
    work_.reporter.removed(parent.root, entry, path, kind);
  }
}

}  // namespace dirwatch
