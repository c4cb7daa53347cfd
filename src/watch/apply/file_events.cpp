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
class FileEventStep {
 public:
  FileEventStep(Core& core, PendingFiles& pending, FileEvent& event)
      : core_(core), pending_(pending), event_(event) {}

  void run() {
    const Root& root = directory_.root;
    if (has(IN_ISDIR)) return on_directory();
    if (!root.scope->selects_file(root.below(file_.path))) return on_unselected();
    if (file_.path.size() >= PATH_MAX) return core_.reporter.note_long_path(directory_);
    if (!has(IN_ATTRIB)) core_.last_activity = core_.now;
    if (core_.line_reader) return core_.line_reader(file_, has(IN_MODIFY));

    if (has(IN_CLOSE_WRITE)) {
      arrive(EventKind::CloseWrite, LastSeen::Closed,
             {sys::Writer::Unknown, core_.queue.stat_closed(file_)});
    } else if (has(IN_MODIFY)) {
      on_modify();
    } else if (has(IN_CREATE)) {
      pending_.note(file_, sighting::Touched{LastSeen::Created});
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

 private:
  bool has(uint32_t mask) const { return (event_.mask & mask) != 0; }

  /// A directory has had this name. A file that was known by it is removed, unless the two were
  /// exchanged, which only the disk can tell. A directory that is known by it has the event itself.
  void on_directory() {
    const FileEntry* entry = file_.entry();
    if (entry == nullptr) return;
    if (entry->type == FileType::Directory) {
      if (has(IN_ATTRIB) && core_.options.keeps_status)
        note_status(*entry, core_.queue.stat(file_));
    } else if (!has(IN_MOVE) || !is_reportable(core_.queue.stat(file_))) {
      depart(EventKind::Deleted);
    }
  }

  void on_unselected() {
    if (!has(IN_CLOSE_WRITE | IN_MOVED_TO)) return;
    if (!is_partial_name(file_.name))
      return sys::trace("skipped {}: it is not selected", file_.path);
    core_.reporter.private_name(directory_, file_.name, EventKind::MovedTo);
  }

  void on_modify() {
    pending_.writes.note(directory_, file_.name);
    sighting::Written event;
    if (const FileEntry* entry = file_.entry(); entry != nullptr && entry->standing.is_current()) {
      event.reported = {entry->stamp, finished_as_};
    }
    pending_.note(file_, event);
  }

  /// A file can be renamed while it is still open. It is then reported once, when it is closed.
  void on_moved_to() {
    core_.holds.erase(directory_, file_.name);
    if (rename_.cookie != event_.cookie) rename_ = {event_.cookie};
    const auto hold = [&](LastSeen last) {
      pending_.note(file_,
                    sighting::Touched{last, EventKind::MovedTo, rename_.origin, rename_.before});
    };
    if (rename_.is_unclosed) return hold(LastSeen::Written);
    const sys::Probe probe = core_.queue.probe(directory_, file_.path);
    if (probe.writer == sys::Writer::Present || core_.queue.only_closes(directory_, file_.name)) {
      return hold(LastSeen::Nothing);
    }
    // Its creator has not closed it. A link needs no close, but that has a second name.
    if (rename_.was_created && probe.writer == sys::Writer::Unknown && probe.info.links == 1) {
      return hold(LastSeen::Created);
    }
    arrive(EventKind::MovedTo, finished_as_, probe, rename_.origin);
  }

  /// An exchange of two names reports one of them as moved to and then as moved from, so the name
  /// is checked against the disk.
  void on_moved_from() {
    const Hold* hold = file_.hold();
    const FileEntry* entry = file_.entry();
    const sys::FileInfo info = core_.queue.stat(file_);
    const bool still_there = is_reportable(info);
    const bool just_moved_in = still_there && hold != nullptr && hold->kind == EventKind::MovedTo;
    const bool is_reported = still_there && entry != nullptr && entry->standing.is_current() &&
                             entry->stamp.same_version(file_.stamp_of(info));
    if ((just_moved_in || is_reported) && !core_.queue.alters(directory_, file_.name)) return;

    if (rename_.cookie != event_.cookie) rename_ = {event_.cookie};
    if (hold != nullptr && !just_moved_in) {
      rename_.is_unclosed |= hold->last_seen == LastSeen::Written;
      rename_.was_created |= hold->last_seen == LastSeen::Created;
      if (hold->last_seen == LastSeen::Written) rename_.before = hold->before;
    }
    if (core_.options.tracks_renames && !rename_.origin) rename_.origin = origin_of(entry, hold);
    depart(EventKind::MovedFrom);
    if (still_there) pending_.note(file_, sighting::Touched{});
  }

  /// A file has an origin if it is, so far as events tell, the version that was reported. If an
  /// earlier PATH covers it, only that one can tell.
  std::optional<Origin> origin_of(const FileEntry* entry, const Hold* hold) const {
    if (core_.tree.is_covered_earlier(directory_.root, file_.path, FileType::File)) return {};
    if (hold != nullptr && (hold->kind || (hold->awaits_close() && !hold->before)))
      return hold->origin;
    if (entry == nullptr || !entry->standing.is_known() || !entry->stamp.known()) return {};
    return Origin{file_.path, entry->stamp};
  }

  void on_attrib() {
    if (file_.hold() != nullptr) pending_.note(file_, sighting::StatusSet{});
    const FileEntry* entry = file_.entry();
    if (entry == nullptr) return;
    const sys::FileInfo info = core_.queue.stat(file_);
    const WallTime former_ctime = directory_.files.status_of(*entry).ctime;
    if (core_.options.keeps_status) note_status(*entry, info);
    pending_.retry_if_mended(file_, info);
    if (file_.hold() == nullptr &&
        (!entry->stamp.same_version(file_.stamp_of(info)) ||
         core_.reporter.has_become_newer(*entry, former_ctime, info.ctime))) {
      pending_.note(file_, sighting::Touched{});
    }
  }

  /// If another file has the name by now, its own event will bring its status.
  void note_status(const FileEntry& entry, const sys::FileInfo& info) {
    if (info.type != entry.type || entry.stamp.is_other_file(file_.stamp_of(info))) return;
    directory_.files.status(entry).update(info);
    core_.reporter.new_access(directory_, entry);
  }

  /// Reports or holds a file that was closed or renamed into place.
  void arrive(EventKind kind, LastSeen last_seen, const sys::Probe& probe,
              const std::optional<Origin>& origin = {}) {
    const sys::FileInfo& info = probe.info;
    if (info.error == 0 ? !is_reportable(info) : !sys::is_absent(info.error)) {
      return pending_.give_up(file_, info.error);
    }
    if (info.error != 0 && !is_absence_explained()) return core_.rescans.locate(directory_.root);
    const Look look = pending_.look_of(file_, probe, file_.stamp_of(info));
    const Hold hold = pending_.note(file_, sighting::Arrived{kind, last_seen, look, origin});
    if (!hold.verdict.finished()) return;
    core_.reporter.arrived(file_, hold, info.error == 0 ? info.type : FileType::File, info);
  }

  /// A file that is gone by the time its event is read was still there once, and is reported. But
  /// if no event says why, the PATH may have been moved or replaced from above.
  bool is_absence_explained() {
    if (core_.queue.touches(directory_, file_.name)) return true;
    const Root& root = directory_.root;
    const Location now = core_.queue.look([&] { return locate(*core_.kernel, root.path); });
    const bool root_stands =
        root.is_file ? now.anchors == root.location.anchors : now == root.location;
    return (root_stands && core_.queue.stat(directory_.path(), sys::Follow::Yes).error == 0) ||
           core_.queue.touches(directory_, file_.name);
  }

  void depart(EventKind kind) {
    core_.holds.erase(directory_, file_.name);
    FileEntry* entry = file_.entry();
    if (entry == nullptr || entry->type == FileType::Directory) return;
    if (entry->standing.is_announced()) {
      core_.reporter.removed(std::move(file_), *entry, kind,
                             directory_.files.status_of(*entry).reported);
    }
    directory_.files.erase(*entry);
  }

  Core& core_;
  PendingFiles& pending_;
  FileEvent& event_;
  FileRef& file_ = event_.file;
  Directory& directory_ = file_.directory;
  HalfRename& rename_ = event_.rename;
  const LastSeen finished_as_ = event_.was_closed ? LastSeen::Closed : LastSeen::Placed;
};

}  // namespace

void apply_file_event(Core& core, PendingFiles& pending, FileEvent event) {
  FileEventStep(core, pending, event).run();
}

}  // namespace dirwatch
