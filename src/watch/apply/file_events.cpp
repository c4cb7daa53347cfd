#include "watch/apply/file_events.h"

#include <climits>

#include "model/own_names.h"
#include "sys/log.h"

namespace dirwatch {
namespace {

bool is_reportable(const sys::FileInfo& info) {
  return info.type == FileType::File || info.type == FileType::Symlink;
}

/// What each kind of event means for one file.
struct FileEventStep {
  Core& core;
  PendingFiles& pending;
  FileRef& file;
  const sys::InotifyEvent& event;
  const LastSeen finished_as;
  HalfRename& rename;
  Directory& directory = file.directory;

  void run() {
    const Root& root = directory.root;
    if (has(IN_ISDIR)) return on_directory();
    if (!root.scope->selects_file(root.below(file.path))) return on_unselected();
    if (file.path.size() >= PATH_MAX) return core.reporter.note_long_path(directory);
    if (event.mask != IN_ATTRIB) core.last_activity = core.now;
    if (core.line_reader) return core.line_reader(file, has(IN_MODIFY));

    if (has(IN_CLOSE_WRITE)) {
      arrive(EventKind::CloseWrite, LastSeen::Closed, {.info = core.queue.stat_for_event(file)});
      if (has(IN_MODIFY) && !pending.writes.is_told_by_arrival(file))
        pending.writes.note(directory, file.name);
    } else if (has(IN_MODIFY)) {
      on_modify();
    } else if (has(IN_CREATE)) {
      pending.note(file, sighting::Touched{LastSeen::Created});
    } else if (has(IN_ATTRIB)) {
      on_attrib();
    } else if (has(IN_MOVED_TO)) {
      on_moved_to();
    } else if (has(IN_MOVED_FROM)) {
      on_moved_from();
    } else if (has(IN_DELETE)) {
      depart(EventKind::Delete);
    }
  }

  bool has(uint32_t mask) const { return (event.mask & mask) != 0; }

  /// A directory has had this name. A file that was known by it is removed, unless the two were
  /// exchanged, which only the disk can tell. A directory that is known by it has the event itself.
  void on_directory() {
    const FileEntry* entry = file.entry();
    if (entry == nullptr) return;
    if (entry->type == FileType::Directory) {
      if (has(IN_ATTRIB) && core.options.keeps_status) note_status(*entry, core.queue.stat(file));
    } else if (!has(IN_MOVE) || !is_reportable(core.queue.stat(file))) {
      depart(EventKind::Deleted);
    }
  }

  void on_unselected() {
    if (!has(IN_CLOSE_WRITE | IN_MOVED_TO)) return;
    if (!is_partial_name(file.name)) return sys::trace("skipped {}: it is not selected", file.path);
    core.reporter.private_name(directory, file.name, EventKind::MovedTo);
  }

  void on_modify() {
    pending.writes.note(directory, file.name);
    sighting::Written written;
    if (const FileEntry* entry = file.entry(); entry != nullptr && entry->standing.is_current()) {
      written.reported = {entry->stamp, finished_as};
    }
    pending.note(file, written);
  }

  /// A file can be renamed while it is still open. It is then reported once, when it is closed.
  void on_moved_to() {
    core.holds.erase(directory, file.name);
    if (rename.cookie != event.cookie) rename = {event.cookie};
    const auto hold = [&](LastSeen last) {
      pending.note(file, sighting::Touched{last, EventKind::MovedTo, rename.origin, rename.before});
    };
    if (rename.unclosed == LastSeen::Written) return hold(LastSeen::Written);
    const sys::Probe probe = core.queue.probe(directory, file.path);
    if (probe.writer == sys::Writer::Present || core.queue.only_closes(file)) {
      return hold(LastSeen::Nothing);
    }
    // Its creator has not closed it. A link needs no close, but that has a second name.
    if (rename.unclosed == LastSeen::Created && probe.writer == sys::Writer::Unknown &&
        probe.info.links == 1) {
      return hold(LastSeen::Created);
    }
    arrive(EventKind::MovedTo, finished_as, probe, rename.origin);
  }

  /// An exchange of two names reports one of them as moved to and then as moved from, so the name
  /// is checked against the disk.
  void on_moved_from() {
    const Hold* hold = file.hold();
    const FileEntry* entry = file.entry();
    const sys::FileInfo info = core.queue.stat_for_event(file);
    const bool still_there = is_reportable(info);
    const bool just_moved_in = still_there && hold != nullptr && hold->kind == EventKind::MovedTo;
    const bool is_reported = still_there && entry != nullptr && entry->standing.is_current() &&
                             entry->stamp.same_version(file.stamp_of(info));
    if ((just_moved_in || is_reported) && !core.queue.alters(directory, file.name)) return;

    if (rename.cookie != event.cookie) rename = {event.cookie};
    if (hold != nullptr && hold->awaits_close() && !just_moved_in &&
        rename.unclosed != LastSeen::Written) {
      rename.unclosed = hold->last_seen;
      rename.before = hold->before;
    }
    // If another directory has taken the place of this one, the version that was reported may be
    // that one's, and not the file that the event is about.
    const bool may_be_other = is_reported && core.queue.departing(directory);
    if (core.options.tracks_renames && !rename.origin && !may_be_other)
      rename.origin = origin_of(entry, hold);
    depart(EventKind::MovedFrom);
    if (still_there) pending.note(file, sighting::Touched{});
  }

  /// A file has an origin if it is, so far as events tell, the version that was reported. If an
  /// earlier PATH covers it, only that one can tell.
  std::optional<Origin> origin_of(const FileEntry* entry, const Hold* hold) const {
    if (core.tree.is_covered_earlier(directory.root, file.path, FileType::File)) return {};
    if (hold != nullptr && (hold->kind || (hold->awaits_close() && !hold->before)))
      return hold->origin;
    if (entry == nullptr || !entry->standing.is_known() || !entry->stamp.known()) return {};
    return Origin{file.path, entry->stamp};
  }

  void on_attrib() {
    if (file.hold() != nullptr) pending.note(file, sighting::StatusSet{});
    const FileEntry* entry = file.entry();
    if (entry == nullptr) return;
    const sys::FileInfo info = core.queue.stat_for_event(file);
    const WallTime former_ctime = directory.files.status_of(*entry).ctime;
    if (core.options.keeps_status) note_status(*entry, info);
    pending.retry_if_mended(file, info);
    if (file.hold() == nullptr &&
        (!entry->stamp.same_version(file.stamp_of(info)) ||
         core.reporter.has_become_newer(*entry, former_ctime, info.ctime))) {
      pending.note(file, sighting::Touched{});
    }
  }

  /// If another file has the name by now, its own event will bring its status.
  void note_status(const FileEntry& entry, const sys::FileInfo& info) {
    if (info.type != entry.type || entry.stamp.is_other_file(file.stamp_of(info))) return;
    directory.files.status(entry).update(info);
    core.reporter.new_access(directory, entry);
  }

  /// Reports or holds a file that was closed or renamed into place.
  void arrive(EventKind kind, LastSeen last_seen, const sys::Probe& probe,
              const std::optional<Origin>& origin = {}) {
    const sys::FileInfo& info = probe.info;
    if (info.error == 0 ? !is_reportable(info) : !sys::is_absent(info.error)) {
      return pending.give_up(file, info.error);
    }
    if (info.error != 0 && !is_absence_explained()) return core.rescans.locate(directory.root);
    const Look look = pending.look_of(file, probe, file.stamp_of(info));
    const Hold hold = pending.note(file, sighting::Arrived{kind, last_seen, look, origin});
    if (!hold.verdict.finished()) return;
    core.reporter.arrived(file, hold, info.error == 0 ? info.type : FileType::File, info);
  }

  /// A file that is gone by the time its event is read was still there once, and is reported. But
  /// if no event says why, the PATH or a link on the way may have been moved or replaced.
  bool is_absence_explained() {
    if (core.queue.is_known_to_touch(directory, file.name)) return true;
    const Root& root = directory.root;
    const Location now = core.queue.look([&] { return locate(*core.kernel, root.path); });
    const bool way_stands = root.is_file ? now.anchors == root.location.anchors
                                         : now == root.location && !directory.link(file.name);
    return (way_stands && core.queue.stat(directory.path(), sys::Follow::Yes).error == 0) ||
           core.queue.touches(directory, file.name);
  }

  void depart(EventKind kind) {
    core.holds.erase(directory, file.name);
    FileEntry* entry = file.entry();
    if (entry == nullptr || entry->type == FileType::Directory) return;
    if (entry->standing.is_announced()) {
      core.reporter.removed(std::move(file), *entry, kind,
                            directory.files.status_of(*entry).reported);
    }
    directory.files.erase(*entry);
  }
};

}  // namespace

void apply_file_event(Core& core, PendingFiles& pending, FileRef file,
                      const sys::InotifyEvent& event, bool was_closed, HalfRename& rename) {
  FileEventStep{core,  pending, file, event, was_closed ? LastSeen::Closed : LastSeen::Placed,
                rename}
      .run();
}

}  // namespace dirwatch
