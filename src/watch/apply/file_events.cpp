#include "watch/apply/file_events.h"

#include <climits>

#include "model/own_names.h"
#include "sys/log.h"

namespace dirwatch {
namespace {

bool is_reportable(const sys::FileInfo& info) {
  return info.type == FileType::File || info.type == FileType::Symlink;
}

}  // namespace

void FileEvents::handle(Directory& directory, std::string_view name, const sys::InotifyEvent& event,
                        bool was_closed) {
  FileRef file{directory, name};
  const Root& root = directory.root;
  if (!root.scope->selects_file(root.below(file.path))) {
    if ((event.mask & (IN_CLOSE_WRITE | IN_MOVED_TO)) != 0 && is_partial_name(name)) {
      core_.reporter.private_name(directory, name, EventKind::MovedTo);
    } else if ((event.mask & (IN_CLOSE_WRITE | IN_MOVED_TO)) != 0) {
      sys::trace("skipped {}: it is not selected", file.path);
    }
    return;
  }
  if (file.path.size() >= PATH_MAX) {
    core_.reporter.note_long_path(directory);
    return;
  }
  if (event.mask != IN_ATTRIB) pending_.note_activity();
  if (core_.line_reader) return core_.line_reader(file, event.mask == IN_MODIFY);

  if ((event.mask & IN_CLOSE_WRITE) != 0) {
    arrive(file, EventKind::CloseWrite, LastSeen::Closed,
           {sys::Writer::Unknown, core_.queue.stat_closed(file)});
  } else if ((event.mask & IN_MODIFY) != 0) {
    on_modify(file, was_closed);
  } else if ((event.mask & IN_CREATE) != 0) {
    pending_.note(file, sighting::Created{});
  } else if ((event.mask & IN_ATTRIB) != 0) {
    on_attrib(file);
  } else if ((event.mask & IN_MOVED_TO) != 0) {
    on_moved_to(file, event.cookie, was_closed);
  } else if ((event.mask & IN_MOVED_FROM) != 0) {
    on_moved_from(file, event.cookie);
  } else if ((event.mask & IN_DELETE) != 0) {
    depart(file, EventKind::Delete);
  }
}

void FileEvents::drop_if_lost(Directory& directory, std::string_view name, uint32_t mask) {
  const FileEntry* entry = directory.files.find(name);
  if (entry == nullptr) return;
  FileRef file{directory, name};
  if (entry->type == FileType::Directory) {
    if ((mask & IN_ATTRIB) != 0 && core_.options.keeps_status)
      note_status(file, *entry, core_.queue.stat(file));
  } else if ((mask & IN_MOVE) == 0 || !is_reportable(core_.queue.stat(file))) {
    depart(file, EventKind::Deleted);
  }
}

void FileEvents::on_modify(const FileRef& file, bool was_closed) {
  pending_.writes().note(file.directory, file.name);
  sighting::Written event;
  if (const FileEntry* entry = file.entry(); entry != nullptr && entry->standing.is_current()) {
    event.reported = {entry->stamp, was_closed ? LastSeen::Closed : LastSeen::Placed};
  }
  pending_.note(file, event);
}

/// A file can be renamed while it is still open. It is then reported once, when it is closed.
void FileEvents::on_moved_to(FileRef& file, uint32_t cookie, bool was_closed) {
  pending_.drop(file.directory, file.name);
  if (move_.cookie != cookie) move_ = {cookie};
  const auto hold = [&](LastSeen last_seen) {
    pending_.note(file, sighting::RenamedOpen{last_seen, move_.origin, move_.before});
  };
  if (move_.is_unclosed) return hold(LastSeen::Written);
  const sys::Probe probe = core_.queue.probe(file.directory, file.path);
  if (probe.writer == sys::Writer::Present || core_.queue.only_closes(file.directory, file.name)) {
    return hold(LastSeen::Nothing);
  }
  // Its creator has not closed it. A link needs no close, but that has a second name.
  if (move_.was_created && probe.writer == sys::Writer::Unknown && probe.info.links == 1) {
    return hold(LastSeen::Created);
  }
  arrive(file, EventKind::MovedTo, was_closed ? LastSeen::Closed : LastSeen::Placed, probe,
         move_.origin);
}

/// An exchange of two names reports one of them as moved to and then as moved from, so the name
/// is checked against the disk.
void FileEvents::on_moved_from(FileRef& file, uint32_t cookie) {
  const Hold* hold = pending_.find(file.directory, file.name);
  const sys::FileInfo info = core_.queue.stat(file);
  const bool still_there = is_reportable(info);
  const bool just_moved_in = still_there && hold != nullptr && hold->kind == EventKind::MovedTo;
  if (still_there) {
    const FileEntry* entry = file.entry();
    const bool is_reported = entry != nullptr && entry->standing.is_current() &&
                             entry->stamp.same_version(file.stamp_of(info));
    if ((just_moved_in || is_reported) && !core_.queue.alters(file.directory, file.name)) return;
  }
  if (move_.cookie != cookie) move_ = {cookie};
  if (hold != nullptr && hold->last_seen == LastSeen::Written && !just_moved_in) {
    move_.is_unclosed = true;
    move_.before = hold->before;
  }
  move_.was_created |= hold != nullptr && hold->last_seen == LastSeen::Created && !just_moved_in;
  if (core_.options.tracks_renames) note_origin(file, hold);
  depart(file, EventKind::MovedFrom);
  if (still_there) pending_.note(file, sighting::Doubted{});
}

/// A file has an origin if it is, so far as events tell, the version that was reported.
void FileEvents::note_origin(const FileRef& file, const Hold* hold) {
  const FileEntry* entry = file.entry();
  if (move_.origin || core_.reporter.is_anothers(file)) return;
  if (hold != nullptr && (hold->kind || (hold->awaits_close() && !hold->before))) {
    move_.origin = hold->origin;
  } else if (entry != nullptr && entry->standing.is_known() && entry->stamp.known()) {
    move_.origin = {file.path, entry->stamp};
  }
}

void FileEvents::on_attrib(FileRef& file) {
  if (pending_.find(file.directory, file.name) != nullptr)
    pending_.note(file, sighting::StatusSet{});
  const FileEntry* entry = file.entry();
  if (entry == nullptr) return;
  const sys::FileInfo info = core_.queue.stat(file);
  const WallTime former_ctime = file.directory.files.status_of(*entry).ctime;
  if (core_.options.keeps_status) note_status(file, *entry, info);
  pending_.retry_if_mended(file, info);
  if (pending_.find(file.directory, file.name) == nullptr &&
      (!entry->stamp.same_version(file.stamp_of(info)) ||
       core_.reporter.has_become_newer(*entry, former_ctime, info.ctime))) {
    pending_.note(file, sighting::Doubted{});
  }
}

/// If another file has the name by now, its own event will bring its status.
void FileEvents::note_status(const FileRef& file, const FileEntry& entry,
                             const sys::FileInfo& info) {
  if (info.type != entry.type || entry.stamp.is_other_file(file.stamp_of(info))) return;
  file.directory.files.status(entry).update(info);
  core_.reporter.new_access(file.directory, entry);
}

void FileEvents::arrive(FileRef& file, EventKind kind, LastSeen last_seen, const sys::Probe& probe,
                        const std::optional<Origin>& origin) {
  const sys::FileInfo& info = probe.info;
  if (info.error == 0 ? !is_reportable(info) : !sys::is_absent(info.error)) {
    pending_.give_up(file, info.error);
  } else if (info.error != 0 && !is_absence_explained(file)) {
    core_.rescans.request(file.directory, Rescan::PathMoved);
  } else {
    pending_.arrive(file, kind, last_seen, probe, origin);
  }
}

/// A file that is gone by the time its event is read was still there once, and is reported. But if
/// no event says why, the PATH may have been moved or replaced from above.
bool FileEvents::is_absence_explained(FileRef& file) {
  if (core_.queue.touches(file.directory, file.name)) return true;
  const Root& root = file.directory.root;
  const Location now = core_.queue.look([&] { return locate(*core_.kernel, root.path); });
  const bool root_stands =
      root.is_file ? now.anchors == root.location.anchors : now == root.location;
  const bool directory_stands =
      root_stands && core_.queue.stat(file.directory.path(), sys::Follow::Yes).error == 0;
  return directory_stands || core_.queue.touches(file.directory, file.name);
}

void FileEvents::depart(FileRef& file, EventKind kind) {
  pending_.drop(file.directory, file.name);
  FileEntry* entry = file.entry();
  if (entry == nullptr || entry->type == FileType::Directory) return;
  if (entry->standing.is_announced()) {
    core_.reporter.removed(file.directory.root, *entry, file.path, kind,
                           file.directory.files.status_of(*entry).reported);
  }
  file.directory.files.erase(*entry);
}

}  // namespace dirwatch
