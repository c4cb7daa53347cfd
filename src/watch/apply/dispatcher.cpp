#include "watch/apply/dispatcher.h"

#include <algorithm>
#include <climits>

#include "model/own_names.h"

namespace dirwatch {
namespace {

constexpr uint32_t kWatchEnds = IN_DELETE_SELF | IN_MOVE_SELF | IN_UNMOUNT | IN_IGNORED;
constexpr uint32_t kRulesChange = IN_CLOSE_WRITE | IN_CREATE | IN_DELETE | IN_MOVE;

}  // namespace

size_t Dispatcher::dispatch() {
  const size_t superseded = count_superseded();
  for (size_t i = 0; i < superseded; ++i) core_.queue.drop();
  handle(core_.queue.pop());
  return superseded + 1;
}

void Dispatcher::handle(const sys::InotifyEvent& event) {
  const bool was_closed = closes_.note(event);
  if ((event.mask & IN_Q_OVERFLOW) != 0) {
    on_overflow();
    return;
  }
  const bool is_departure = (event.mask & (IN_DELETE | IN_MOVE)) != 0;
  if (is_departure || event.mask == IN_MOVE_SELF) core_.rescans.on_rename();
  if (!event.name.empty() || (event.mask & kWatchEnds) != 0) {
    for (Root* root : core_.watches.roots_at(event.wd, event.name))
      on_anchor(*root, event, was_closed);
  }
  const bool may_change_rules = (event.mask & (kRulesChange | kWatchEnds)) != 0;
  if (may_change_rules) {
    for (Root* root : core_.watches.roots_ruled_by(event.wd, event.name)) {
      if (root->top.device != 0) core_.rescans.request(root->top, Rescan::NewRules);
    }
  }
  core_.watches.list_directories(event.wd, served_);
  for (size_t i = 0; i < served_.size(); ++i) {
    Directory& directory = *served_[i];
    if (may_change_rules && directory.root.scope->is_ignore_file(event.name)) {
      core_.rescans.request(directory, Rescan::NewRules);
    }
    if (turn_ == files_.size()) files_.push_back(linked_files_);
    const uint64_t unbindings = core_.watches.unbindings();
    serve(directory, event, was_closed);
    if (options_.follows_links) ++turn_;
    if (core_.watches.unbindings() == unbindings || i + 1 == served_.size()) continue;
    // Handling the event for one directory can unbind another, and remove it.
    std::vector<Directory*> bound;
    core_.watches.list_directories(event.wd, bound);
    std::ranges::sort(bound);
    const auto is_gone = [&](Directory* it) { return !std::ranges::binary_search(bound, it); };
    served_.erase(
        std::remove_if(served_.begin() + static_cast<ptrdiff_t>(i) + 1, served_.end(), is_gone),
        served_.end());
  }
  turn_ = 0;
  uploads_.after(event);
  if (options_.follows_links && (!event.name.empty() || (event.mask & kWatchEnds) != 0)) {
    for (Link* link : core_.watches.links_passing(event.wd, event.name)) {
      if (link->serial != 0) on_way(*link, event, was_closed);
    }
  }
}

void Dispatcher::serve(Directory& directory, const sys::InotifyEvent& event, bool was_closed) {
  if (event.name.empty()) {
    on_self(directory, event.mask);
  } else if (options_.follows_links && on_link(directory, event)) {
    return;
  } else if ((event.mask & IN_ISDIR) != 0) {
    on_subdirectory(directory, event);
  } else {
    if ((event.mask & (IN_DELETE | IN_MOVE)) != 0) check_subdirectory(directory, event.name);
    files_[turn_].handle(directory, event.name, event, was_closed);
  }
}

/// An event does not say whether it is about a symlink, so the disk is asked whenever a name comes.
/// That includes one that is moved away, since it may have been exchanged. Returns whether nothing
/// is left to do; a link that has gone leaves as the file or directory that it stood for.
bool Dispatcher::on_link(Directory& holder, const sys::InotifyEvent& event) {
  const std::string& name = event.name;
  const std::string path = holder.path(name);
  const Scope& scope = *holder.root.scope;
  const bool was_link = holder.link(name) != nullptr;
  const bool is_renamed = (event.mask & IN_MOVE) != 0;
  const bool is_link = (event.mask & kNameEvents) == 0
                           ? was_link
                           : (is_renamed || event.mask == IN_CREATE) &&
                                 scope.may_select(holder.root.below(path)) &&
                                 core_.queue.stat(path, sys::Follow::No).type == FileType::Symlink;
  if (is_link) {
    const bool is_moved_in = (event.mask & IN_MOVED_TO) != 0;
    reconciler_.follow_again(holder, name, is_moved_in ? EventKind::MovedTo : EventKind::Existing);
    return true;
  }
  if (was_link) {
    const bool was_directory = holder.link(name)->target.type == FileType::Directory;
    links_.erase(holder, name);
    pending_.drop(holder, name);
    if (was_directory && (event.mask & (IN_DELETE | IN_MOVED_FROM)) != 0) {
      depart(holder, name, is_renamed ? EventKind::MovedFrom : EventKind::Delete);
    }
  }
  return !scope.own_places().empty() && holder.detour() &&
         scope.is_own_place(sys::join(holder.real_path(), name));
}

/// What happens to the file at the end of a link's way happens to the link. Any other name that
/// comes or goes there may send the link elsewhere.
void Dispatcher::on_way(Link& link, const sys::InotifyEvent& event, bool was_closed) {
  const bool is_at_file =
      link.ends_at_file && link.steps.back().wd == event.wd && link.steps.back().name == event.name;
  if (!is_at_file && (event.mask & (kNameEvents | kWatchEnds)) == 0) return;
  // A scan may have kept the link as the directory that it was, because of this very event.
  const FileEntry* known = link.holder->files.find(link.name);
  bool stays_file = is_at_file && (event.mask & IN_ISDIR) == 0 &&
                    (known == nullptr || known->type != FileType::Directory);
  if (stays_file && (event.mask & (IN_CREATE | IN_MOVE)) != 0) {
    const sys::FileInfo info = core_.queue.stat(link.target.real, sys::Follow::No);
    stays_file = info.error == ENOENT || info.type == FileType::File;
  }
  if (!stays_file) {
    reconciler_.follow_again(*link.holder, link.name, EventKind::Existing);
    return;
  }
  // The link stays behind when its file is renamed, so this is no first half of a rename.
  sys::InotifyEvent own = event;
  if ((event.mask & IN_MOVED_FROM) != 0) own.cookie = 0;
  linked_files_.handle(*link.holder, link.name, own, was_closed);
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
    if ((passed & ~uint32_t{IN_CREATE | IN_MODIFY | IN_ATTRIB}) != 0 ||
        ((passed & IN_MODIFY) != 0 && options_.sees_each_write) || next.wd != first.wd ||
        next.name != first.name) {
      break;
    }
    const bool loses_mode = (passed & IN_ATTRIB) != 0 && options_.keeps_status;
    if (next.mask == IN_CLOSE_WRITE || (next.mask == IN_MODIFY && !loses_mode)) count = at;
  }
  const bool may_be_link =
      count > 0 && first.mask == IN_CREATE &&
      (options_.follows_links || !core_.watches.roots_at(first.wd, first.name).empty());
  return may_be_link ? 0 : count;
}

void Dispatcher::on_overflow() {
  ++overflows_;
  core_.reporter.warn(
      "the event queue overflowed; rescanning, so no file is lost"
      " (raise fs.inotify.max_queued_events, or read faster)");
  pending_.note_all(sighting::EventsLost{});
  for (auto& [id, root] : core_.tree.roots()) core_.rescans.request(root.top, Rescan::PathMoved);
}

void Dispatcher::on_anchor(Root& root, const sys::InotifyEvent& event, bool was_closed) {
  if (root.is_file && root.top.wd == event.wd && (event.mask & IN_ISDIR) == 0 &&
      event.name == root.location.anchors.back().name) {
    files_.front().handle(root.top, sys::base_name(root.path), event, was_closed);
  }
  if ((event.mask & (kNameEvents | kWatchEnds)) == 0) return;
  // The directory may have been moved away, and its watches would then tell of another place.
  if (!root.is_file && (event.mask & IN_CREATE) == 0) reconciler_.detach(root.top);
  core_.rescans.request(root.top, Rescan::PathMoved);
}

void Dispatcher::on_self(Directory& directory, uint32_t mask) {
  Directory* parent = directory.parent;
  if ((mask & kWatchEnds) == 0) return;
  if (parent == nullptr || (mask & IN_UNMOUNT) != 0) {
    reconciler_.detach(directory);
    core_.rescans.request(directory, Rescan::PathMoved);
  } else if (parent->polled || (mask & IN_IGNORED) != 0) {
    // A parent that is watched has an event of its own for this.
    reconciler_.detach(directory);
    core_.rescans.request(directory, Rescan::Failure);
  }
}

/// A file has come or gone under a name that the tree has as a directory. A scan may have skipped
/// that name because of this very event, so the disk decides whether the directory is still there.
void Dispatcher::check_subdirectory(Directory& parent, const std::string& name) {
  Directory* child = parent.child(name);
  const FileEntry* entry = parent.files.find(name);
  if (child == nullptr && (entry == nullptr || entry->type != FileType::Directory)) return;
  if (!is_directory(parent, name)) {
    depart(parent, name, EventKind::Deleted);
  } else if (child != nullptr) {
    core_.rescans.request(*child, Rescan::Doubt);
  }
}

void Dispatcher::on_subdirectory(Directory& parent, const sys::InotifyEvent& event) {
  const std::string& name = event.name;
  files_[turn_].drop_if_lost(parent, name, event.mask);
  if ((event.mask & IN_CREATE) != 0) {
    arrive(parent, name, EventKind::Existing);
  } else if ((event.mask & IN_MOVED_TO) != 0) {
    if (is_partial_name(name)) core_.reporter.private_name(parent, name, EventKind::MovedTo);
    if (Directory* replaced = parent.child(name)) reconciler_.remove(*replaced, EventKind::Deleted);
    arrive(parent, name, EventKind::MovedTo);
    if (Directory* child = parent.child(name)) uploads_.on_arriving(*child, event.cookie);
  } else if ((event.mask & IN_DELETE) != 0) {
    depart(parent, name, EventKind::Delete);
  } else if ((event.mask & IN_MOVED_FROM) != 0) {
    const bool is_still_there = is_directory(parent, name);
    if (Directory* child = parent.child(name)) uploads_.on_leaving(*child, event.cookie);
    depart(parent, name, EventKind::MovedFrom);
    // After an exchange of two names, this one is still there, and no further event says so.
    if (is_still_there && !core_.queue.alters(parent, name)) {
      arrive(parent, name, EventKind::MovedTo);
    }
  } else if (Directory* child = parent.child(name); child != nullptr && child->error != 0) {
    core_.rescans.request(*child, Rescan::Doubt);  // Its permissions may allow it now.
  }
}

void Dispatcher::arrive(Directory& parent, const std::string& name, EventKind kind) {
  const std::string path = parent.path(name);
  const Scope& scope = *parent.root.scope;
  const bool enter = scope.enters(parent.root.below(path));
  const bool report = options_.directories && scope.selects_directory(parent.root.below(path));
  if ((enter || report) && path.size() >= PATH_MAX) {
    core_.reporter.note_long_path(parent);
    return;
  }
  const Rescan reason = kind == EventKind::MovedTo ? Rescan::MovedIn : Rescan::Appeared;
  if (enter) core_.rescans.request(parent.child_or_new(name), reason);
  if (!report) return;
  const FileEntry* known = parent.files.find(name);
  if (known != nullptr && known->standing.is_current() && kind == EventKind::Existing) return;
  FileRef file{parent, name};
  pending_.drop(parent, name);
  core_.reporter.arrived(file, {kind, {.reason = "is a directory"}}, FileType::Directory,
                         core_.queue.stat(path, sys::Follow::No));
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
    pending_.drop(parent, name);
  }
  if (entry.standing.is_announced() || (kind == EventKind::Delete && !options_.directories)) {
    core_.reporter.removed(parent.root, entry, path, kind);
  }
}

bool Dispatcher::is_directory(Directory& parent, const std::string& name) {
  return core_.queue.stat(parent.path(name), sys::Follow::No).type == FileType::Directory;
}

}  // namespace dirwatch
