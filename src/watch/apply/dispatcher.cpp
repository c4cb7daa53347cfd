#include "watch/apply/dispatcher.h"

#include <climits>

#include "model/own_names.h"

namespace dirwatch {
namespace {

constexpr uint32_t kWatchEnds = IN_DELETE_SELF | IN_MOVE_SELF | IN_UNMOUNT | IN_IGNORED;
constexpr uint32_t kRulesChange = IN_CLOSE_WRITE | IN_CREATE | IN_DELETE | IN_MOVE | kWatchEnds;

}  // namespace

size_t Dispatcher::dispatch() {
  // The event that brings the file of a missing PATH says how it came. So that event stays in the
  // queue, once, until the PATH has been located and can take it.
  is_put_off_ = !is_put_off_ && locate_awaited(core_.queue[0]);
  if (is_put_off_) return 0;
  const size_t superseded = count_superseded();
  uint32_t written = 0;
  for (size_t i = 0; i < superseded; ++i) written |= core_.queue.pop().mask & IN_MODIFY;
  event_ = core_.queue.pop();
  event_.mask |= written;  // A close stands for the writes before it too.
  was_closed_ = closes_.note(event_);
  handle();
  return superseded + 1;
}

bool Dispatcher::locate_awaited(const sys::InotifyEvent& event) {
  if (event.mask != IN_CREATE && event.mask != IN_MOVED_TO) return false;
  for (Root* root : core_.watches.anchors.of(event)) {
    if (root->top.wd == 0 && !root->found() && !root->was_directory()) core_.rescans.locate(*root);
  }
  return core_.rescans.has_roots();
}

void Dispatcher::handle() {
  if (has(IN_Q_OVERFLOW)) {
    ++overflows_;
    core_.warn(
        "the event queue overflowed; rescanning, so no file is lost"
        " (raise fs.inotify.max_queued_events, or read faster)");
    pending_.note_all(sighting::EventsLost{});
    for (auto& [id, root] : core_.tree.roots()) core_.rescans.locate(root);
    return;
  }
  if (has(IN_DELETE | IN_MOVE | IN_MOVE_SELF)) core_.rescans.on_rename();
  const bool concerns_names = !event_.name.empty() || has(kWatchEnds);
  if (concerns_names) {
    for (Root* root : core_.watches.anchors.of(event_)) on_anchor(*root);
  }
  if (options_.filter->uses_gitignore() && has(kRulesChange)) {
    for (Root* root : core_.watches.ignore_files.of(event_)) {
      if (root->top.device != 0) core_.rescans.scan_for_rules(root->top);
    }
  }
  size_t turn = 0;
  for (Directory* directory : core_.watches.directories_to_serve(event_.wd)) {
    if (directory == nullptr) continue;
    if (turn == renames_.size()) renames_.emplace_back();
    serve(*directory, renames_[options_.follows_links ? turn++ : 0]);
  }
  if (has(IN_MOVED_TO)) uploads_.on_arrived(event_.cookie);
  if (!options_.follows_links || !concerns_names) return;
  for (Link* link : core_.watches.ways.of(event_)) {
    if (link->serial != 0) on_way(*link);
  }
}

void Dispatcher::serve(Directory& directory, HalfRename& rename) {
  if (event_.name.empty()) return on_self(directory);
  if (has(kRulesChange) && directory.root.scope->is_ignore_file(event_.name)) {
    core_.rescans.scan_for_rules(directory);
  }
  if (options_.follows_links && on_link(directory)) return;
  if (!has(IN_ISDIR) && has(IN_DELETE | IN_MOVE)) check_subdirectory(directory);
  apply_file_event(core_, pending_, {directory, event_.name}, event_, was_closed_, rename);
  if (has(IN_ISDIR)) on_subdirectory(directory);
}

/// An event does not say whether it is about a symlink, so the disk is asked whenever a name comes.
/// That includes one that is moved away, since it may have been exchanged. Returns whether nothing
/// is left to do; a link that has gone leaves as the file or directory that it stood for.
bool Dispatcher::on_link(Directory& holder) {
  const std::string& name = event_.name;
  const std::string path = holder.path(name);
  const Scope& scope = *holder.root.scope;
  const bool was_link = holder.link(name) != nullptr;
  const bool is_renamed = has(IN_MOVE);
  const bool is_link = !has(kNameEvents)
                           ? was_link
                           : (is_renamed || event_.mask == IN_CREATE) &&
                                 scope.may_select(holder.root.below(path)) &&
                                 core_.queue.stat(path, sys::Follow::No).type == FileType::Symlink;
  if (is_link) {
    reconciler_.follow_again(holder, name,
                             has(IN_MOVED_TO) ? EventKind::MovedTo : EventKind::Existing);
    return true;
  }
  if (was_link) {
    const bool was_directory = holder.link(name)->target.type == FileType::Directory;
    reconciler_.links.erase(holder, name);
    core_.holds.erase(holder, name);
    if (was_directory && has(IN_DELETE | IN_MOVED_FROM)) {
      depart(holder, is_renamed ? EventKind::MovedFrom : EventKind::Delete);
    }
  }
  return !scope.own_places().empty() && holder.detour() &&
         scope.is_own_place(sys::join(holder.real_path(), name));
}

/// What happens to the file at the end of a link's way happens to the link. Any other name that
/// comes or goes there may send the link elsewhere.
void Dispatcher::on_way(Link& link) {
  const bool is_at_file = link.ends_at_file && link.steps.back().wd == event_.wd &&
                          link.steps.back().name == event_.name;
  if (!is_at_file && !has(kNameEvents | kWatchEnds)) return;
  // A scan may have kept the link as the directory that it was, because of this very event.
  const FileEntry* known = link.holder->files.find(link.name);
  bool stays_file =
      is_at_file && !has(IN_ISDIR) && (known == nullptr || known->type != FileType::Directory);
  if (stays_file && has(IN_CREATE | IN_MOVE)) {
    const sys::FileInfo info = core_.queue.stat(link.target.real, sys::Follow::No);
    stays_file = info.error == ENOENT || info.type == FileType::File;
  }
  if (!stays_file) return reconciler_.follow_again(*link.holder, link.name, EventKind::Existing);
  // The link stays behind when its file is renamed, so this is no first half of a rename.
  HalfRename none;
  apply_file_event(core_, pending_, {*link.holder, link.name}, event_, was_closed_, none);
}

/// Most files are created, written, given their mode and closed in a row, and only the last write
/// or close of such a run matters. But a symlink that is made and then given its mtime looks the
/// same, and a file that stays open has no arrival that would bring its new mode.
size_t Dispatcher::count_superseded() const {
  constexpr size_t kLongestRun = 8;
  const EventQueue& queue = core_.queue;
  const sys::InotifyEvent& first = queue[0];
  uint32_t passed = 0;
  size_t count = 0;
  for (size_t at = 1; at < std::min(queue.size(), kLongestRun); ++at) {
    const sys::InotifyEvent& next = queue[at];
    passed |= queue[at - 1].mask;
    if ((passed & ~uint32_t{IN_CREATE | IN_MODIFY | IN_ATTRIB}) != 0 || next.wd != first.wd ||
        next.name != first.name) {
      break;
    }
    const bool loses_mode = (passed & IN_ATTRIB) != 0 && options_.keeps_status;
    if (next.mask == IN_CLOSE_WRITE || (next.mask == IN_MODIFY && !loses_mode)) count = at;
  }
  const bool may_be_link = count > 0 && first.mask == IN_CREATE &&
                           (options_.follows_links || !core_.watches.anchors.of(first).empty());
  return may_be_link ? 0 : count;
}

void Dispatcher::on_anchor(Root& root) {
  if (root.is_file && root.top.wd == event_.wd &&
      event_.name == root.location.anchors.back().name) {
    apply_file_event(core_, pending_, {root.top, sys::base_name(root.path)}, event_, was_closed_,
                     renames_[0]);
  }
  if (!has(kNameEvents | kWatchEnds)) return;
  // The directory may have been moved away, and its watches would then tell of another place.
  if (root.is_file ? has(IN_MOVE_SELF) : !has(IN_CREATE)) reconciler_.detach(root.top);
  core_.rescans.locate(root);
}

void Dispatcher::on_self(Directory& directory) {
  const bool is_for_path = directory.parent == nullptr || has(IN_UNMOUNT);
  // A parent that is watched has an event of its own for this.
  if (!has(kWatchEnds) || !(is_for_path || directory.parent->polled || has(IN_IGNORED))) return;
  reconciler_.detach(directory);
  is_for_path ? core_.rescans.locate(directory.root) : core_.rescans.retry(directory);
}

/// A file has come or gone under a name that the tree has as a directory. A scan may have skipped
/// that name because of this very event, so the disk decides whether the directory is still there.
void Dispatcher::check_subdirectory(Directory& parent) {
  Directory* child = parent.child(event_.name);
  const FileEntry* entry = parent.files.find(event_.name);
  if (child == nullptr && (entry == nullptr || entry->type != FileType::Directory)) return;
  if (!is_directory(parent)) {
    depart(parent, EventKind::Deleted);
  } else if (child != nullptr) {
    core_.rescans.doubt(*child);
  }
}

void Dispatcher::on_subdirectory(Directory& parent) {
  const std::string& name = event_.name;
  if (has(IN_CREATE)) {
    arrive(parent, EventKind::Existing);
  } else if (has(IN_MOVED_TO)) {
    if (is_partial_name(name)) core_.reporter.private_name(parent, name, EventKind::MovedTo);
    if (Directory* replaced = parent.child(name)) reconciler_.remove(*replaced, EventKind::Deleted);
    arrive(parent, EventKind::MovedTo);
    if (Directory* child = parent.child(name)) uploads_.on_arriving(*child, event_.cookie);
  } else if (has(IN_DELETE)) {
    depart(parent, EventKind::Delete);
  } else if (has(IN_MOVED_FROM)) {
    const bool is_still_there = is_directory(parent);
    if (Directory* child = parent.child(name)) uploads_.on_leaving(*child, event_.cookie);
    depart(parent, EventKind::MovedFrom);
    // After an exchange of two names, this one is still there, and no further event says so.
    if (is_still_there && !core_.queue.alters(parent, name)) {
      arrive(parent, EventKind::MovedTo);
    }
  } else if (Directory* child = parent.child(name); child != nullptr && child->error != 0) {
    core_.rescans.doubt(*child);  // Its permissions may allow it now.
  }
}

void Dispatcher::arrive(Directory& parent, EventKind kind) {
  FileRef file{parent, event_.name};
  const Scope& scope = *parent.root.scope;
  const bool enter = scope.enters(parent.root.below(file.path));
  const bool report = options_.directories && scope.selects_directory(parent.root.below(file.path));
  if ((enter || report) && file.path.size() >= PATH_MAX)
    return core_.reporter.note_long_path(parent);
  if (enter) core_.rescans.scan(parent.child_or_new(file.name), kind);
  if (!report) return;
  const FileEntry* known = file.entry();
  if (known != nullptr && known->standing.is_current() && kind == EventKind::Existing) return;
  const sys::FileInfo info = core_.queue.stat(file.path, sys::Follow::No);
  // If a file has the name by now, an earlier PATH may have reported that already. A directory that
  // has come and gone before it must not take that report back.
  if (info.type == FileType::File &&
      core_.tree.is_covered_earlier(parent.root, file.path, info.type))
    return;
  core_.holds.erase(parent, file.name);
  core_.reporter.arrived(file, {kind, {.reason = "is a directory"}, core_.now}, FileType::Directory,
                         info);
}

void Dispatcher::depart(Directory& parent, EventKind kind) {
  const FileRef file{parent, event_.name};
  if (Directory* child = parent.child(file.name)) {
    reconciler_.remove(*child, kind == EventKind::Delete ? EventKind::Deleted : kind);
  }
  if (!parent.root.scope->selects_directory(parent.root.below(file.path))) return;
  FileEntry entry{.type = FileType::Directory};
  if (FileEntry* known = file.entry(); known != nullptr && known->type == entry.type) {
    entry = *known;
    parent.files.erase(*known);
    core_.holds.erase(parent, file.name);
  }
  if (entry.standing.is_announced() || (kind == EventKind::Delete && !options_.directories)) {
    core_.reporter.removed(file, entry, kind);
  }
}

bool Dispatcher::is_directory(Directory& parent) {
  return core_.queue.stat(parent.path(event_.name), sys::Follow::No).type == FileType::Directory;
}

}  // namespace dirwatch
