#include "watch/file_events.h"

#include <climits>

namespace dirwatch {
namespace {

bool is_reportable(const sys::FileInfo& info) {
  return info.type == FileType::File || info.type == FileType::Symlink;
}

}  // namespace

void FileEvents::handle(Directory& directory, std::string_view name,
                        const sys::InotifyEvent& event) {
  File file{directory, name, directory.path(name)};
  const Root& root = directory.root;
  if (!root.scope->selects_file(root.below(file.path))) return;
  if (file.path.size() >= PATH_MAX) {
    work_.note_long_path(directory);
    return;
  }
  if (event.mask != IN_ATTRIB) work_.last_activity = work_.now;

  if ((event.mask & IN_CLOSE_WRITE) != 0) {
    on_close(file);
  } else if ((event.mask & IN_MODIFY) != 0) {
    finisher_.hold(directory, name, std::nullopt).writing = true;
  } else if ((event.mask & IN_CREATE) != 0) {
    finisher_.hold(directory, name, std::nullopt).created = true;
  } else if ((event.mask & IN_ATTRIB) != 0) {
    on_attrib(file);
  } else if ((event.mask & IN_MOVED_TO) != 0) {
    on_moved_to(file, event.cookie);
  } else if ((event.mask & IN_MOVED_FROM) != 0) {
    on_moved_from(file, event.cookie);
  } else if ((event.mask & IN_DELETE) != 0) {
    depart(file, EventKind::Delete);
  }
}

void FileEvents::drop_if_lost(Directory& directory, std::string_view name) {
  const FileEntry* entry = directory.files.find(name);
  if (entry == nullptr || entry->type == FileType::Directory) return;
  File file{directory, name, directory.path(name)};
  if (!is_reportable(stat(file))) depart(file, EventKind::Deleted);
}

void FileEvents::on_close(File& file) {
  arrive(file, EventKind::CloseWrite, stat(file));
}

/// A file can be renamed while it is still open. It is then reported once, when it is closed.
void FileEvents::on_moved_to(File& file, uint32_t cookie) {
  work_.holds.release(file.directory, file.name);
  const bool was_being_written = moving_while_written_ == cookie;
  sys::FileInfo info = stat(file);
  bool open = was_being_written;
  if (!open && Stamp::of(info).modified_within(Finisher::kRecent, work_.reporter.time())) {
    const sys::Probe probe = finisher_.probe(file.directory, file.path);
    info = probe.info;
    work_.inbox.pull();
    open =
        probe.writer == sys::Writer::Present || work_.inbox.only_closes(file.directory, file.name);
  }
  if (open) {
    finisher_.hold(file.directory, file.name, EventKind::MovedTo).writing = was_being_written;
  } else {
    arrive(file, EventKind::MovedTo, info);
  }
}

/// An exchange of two names reports one of them as moved to and then as moved from, so the name
/// is checked against the disk.
void FileEvents::on_moved_from(File& file, uint32_t cookie) {
  const Hold* hold = work_.holds.find(file.directory, file.name);
  const sys::FileInfo info = stat(file);
  const bool still_there = is_reportable(info);
  const bool just_moved_in = still_there && hold != nullptr && hold->kind == EventKind::MovedTo;
  if (still_there) {
    work_.inbox.pull();
    const FileEntry* entry = file.directory.files.find(file.name);
    const bool is_reported =
        entry != nullptr && entry->current && entry->stamp.same_version(Stamp::of(info));
    if ((just_moved_in || is_reported) && !work_.inbox.touches(file.directory, file.name)) return;
  }
  if (hold != nullptr && hold->writing && !just_moved_in) moving_while_written_ = cookie;
  depart(file, EventKind::MovedFrom);
  if (still_there) finisher_.hold(file.directory, file.name, std::nullopt);
}

void FileEvents::on_attrib(File& file) {
  const FileEntry* entry = file.directory.files.find(file.name);
  if (entry == nullptr || work_.holds.find(file.directory, file.name) != nullptr) return;
  if (!entry->stamp.same_version(Stamp::of(stat(file), file.directory.file_system))) {
    finisher_.hold(file.directory, file.name, std::nullopt);
  }
}

void FileEvents::arrive(File& file, EventKind kind, const sys::FileInfo& info) {
  const Stamp stamp = Stamp::of(info, file.directory.file_system);
  if (info.error == 0 ? !is_reportable(info) : !sys::is_absent(info.error)) {
    work_.holds.release(file.directory, file.name);
    if (info.error != 0) work_.note_unreadable(file.directory, info.error);
  } else if (info.error != 0 && !vanished_in_plain_sight(file)) {
    work_.to_survey.insert(file.directory.root.id);
  } else if (work_.options.settle > 0s || finisher_.may_change_unseen(stamp)) {
    Hold& hold = finisher_.hold(file.directory, file.name, kind);
    hold.closed = true;
    hold.writing = false;
    hold.seen = stamp;
  } else {
    finisher_.release(file.directory, file.name, std::move(file.path), kind,
                      is_reportable(info) ? info.type : FileType::File, stamp);
  }
}

/// A file that is gone by the time its event is read was still there once, and is reported. But if
/// no event says why, the PATH may have been moved or replaced from above.
bool FileEvents::vanished_in_plain_sight(File& file) {
  if (work_.inbox.touches(file.directory, file.name)) return true;
  const Root& root = file.directory.root;
  const Location now = locate(*work_.kernel, root.path);
  const bool root_stands =
      root.is_file ? now.anchors == root.location.anchors : now == root.location;
  const bool directory_stands =
      root_stands && work_.kernel->stat(file.directory.path(), sys::Follow::Yes).error == 0;
  work_.inbox.pull();
  return directory_stands || work_.inbox.touches(file.directory, file.name);
}

void FileEvents::depart(File& file, EventKind kind) {
  work_.holds.release(file.directory, file.name);
  FileEntry* entry = file.directory.files.find(file.name);
  if (entry == nullptr || entry->type == FileType::Directory) return;
  if (entry->announced) work_.reporter.removed(file.directory.root, *entry, file.path, kind);
  file.directory.files.erase(*entry);
}

sys::FileInfo FileEvents::stat(const File& file) {
  return work_.kernel->stat(file.path, file.directory.root.follow());
}

}  // namespace dirwatch
