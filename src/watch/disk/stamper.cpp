#include "watch/disk/stamper.h"

#include <algorithm>

#include "model/finished.h"

namespace dirwatch {

void Stamper::stamp(OpenDirectory& directory, FileTable& files, FileEntry& entry,
                    std::string_view name, sys::Cache cache) {
  sys::Probe probe{.info = directory.stat(name.data(), cache)};
  // A link has taken the name since it was read. An event or the next poll finds its way.
  const bool is_link = probe.info.type == FileType::Symlink && plan_.follows_links;
  if (is_link) probe.info = kernel_.stat(listing_.prefix + std::string(name), sys::Follow::Yes);
  if (is_link && probe.info.error != 0) return;
  if (probe.info.type == FileType::File && probe.info.starts_mount(listing_.device)) {
    const std::lock_guard lock(mutex_);
    listing_.mounted_files.emplace(name);
  }
  stamp(directory, files, entry, name, probe, is_link ? sys::Follow::Yes : sys::Follow::No);
}

void Stamper::stamp(OpenDirectory& directory, FileTable& files, FileEntry& entry,
                    std::string_view name, sys::Probe probe, sys::Follow follow) {
  ask_server(name, follow, probe);
  const bool is_proven = prove(directory, name, follow, probe.info);
  const sys::FileInfo& info = probe.info;
  note_failure(info.error);
  // A file may have been replaced by a directory since the names were read, or the reverse.
  // It is left out, and an event or the next poll brings the newcomer.
  const bool same_nature =
      (info.type == FileType::Directory) == (entry.type == FileType::Directory);
  if (info.type == FileType::Other || !same_nature) return;
  entry.is_proven = is_proven;
  describe(files, entry, name, probe);
}

/// Takes a closer look at a young file on NFS or SMB, whose clients keep their writes
/// to themselves. An NFSv4 server lets a lease be taken only while no client has the file open for
/// writing, though it may refuse for other reasons. An SMB server answers an open by making the
/// writer send what it has kept, or refuses it if the writer does not share the file. It allows a
/// write lease only while nobody else has the file open, though it too may refuse for other
/// reasons.
void Stamper::ask_server(std::string_view name, sys::Follow follow, sys::Probe& probe) const {
  const FileSystem& file_system = listing_.file_system;
  if (!file_system.is_remote || file_system.share == sys::Share::None ||
      !needs_close_look(probe.info))
    return;
  if (!looks_closely_at(name) && !is_first_look_on_smb(name, probe.info)) return;
  const std::string path = listing_.prefix + std::string(name);
  if (!file_system.is_nfs()) {
    const int error = kernel_.open_briefly(path, follow, plan_.use_leases);
    if (error == EBUSY) probe.writer = sys::Writer::Present;
    probe.may_be_open = error == EAGAIN;
  } else if (plan_.use_leases) {
    probe = kernel_.probe(path, follow);
    if (probe.writer == sys::Writer::None) return;
    probe.writer = sys::Writer::Unknown;
  }
  probe.info = kernel_.stat(path, follow, sys::Cache::Bypass);
}

/// Fills in the entry. The event loop does not look at a remote file itself, so it gets the details
/// of one that may have to wait.
void Stamper::describe(FileTable& files, FileEntry& entry, std::string_view name,
                       const sys::Probe& probe) {
  const sys::FileInfo& info = probe.info;
  if (plan_.keeps_status) files.status(entry).update(info);
  entry.type = info.type;
  entry.stamp = Stamp::of(info, listing_.file_system);
  entry.is_recent = may_be_unfinished(info, std::max(kLongQuiet, plan_.longest_wait));
  if (looks_closely_at(name) || (listing_.file_system.is_remote && needs_close_look(info))) {
    const std::lock_guard lock(mutex_);
    listing_.details.emplace(name, probe);
  }
}

/// Anyone can set an mtime, so age goes by the ctime. One that lies in the future is not old.
bool Stamper::may_be_unfinished(const sys::FileInfo& info, Duration span) const {
  return info.type == FileType::File &&
         (info.ctime > listing_.time - span || info.is_placeholder());
}

/// Whether the file may still have a wait before it, on a share. SMB may show the same times for as
/// long as a file is open. That is worth more requests if there is a sign of it, or much at stake.
bool Stamper::needs_close_look(const sys::FileInfo& info) const {
  const FileSystem& file_system = listing_.file_system;
  const bool distrusts_times = file_system.may_fill_unseen(info) ||
                               (file_system.share == sys::Share::Smb && plan_.takes_files);
  return may_be_unfinished(
      info, distrusts_times ? std::max(kLongQuiet, plan_.longest_wait) : plan_.longest_wait);
}

void Stamper::note_failure(int error) {
  if (error == 0 || sys::is_absent(error)) return;
  const std::lock_guard lock(mutex_);
  listing_.error = error;
}

/// The writes that an open brings out may arrive only after it has returned. So a new version is
/// opened at the first of its two looks as well.
bool Stamper::is_first_look_on_smb(std::string_view name, const sys::FileInfo& info) const {
  if (listing_.file_system.share != sys::Share::Smb) return false;
  const auto known = listing_.target->recent.find(name);
  return known == listing_.target->recent.end() ||
         !known->second.same_version(Stamp::of(info, listing_.file_system));
}

/// Whether a lease shows that a young file is finished. If so, `info` becomes what that has found.
bool Stamper::prove(OpenDirectory& directory, std::string_view name, sys::Follow follow,
                    sys::FileInfo& info) {
  const FileSystem& file_system = listing_.file_system;
  if (!plan_.lease_age || !listing_.target->is_all_news || is_refused_leases_ ||
      !file_system.leases_see_writers() || file_system.is_exported() ||
      !may_be_unfinished(info, kLongQuiet)) {
    return false;
  }
  const auto has_waited = [&](const sys::FileInfo& it) {
    return it.type == FileType::File && !it.is_placeholder() &&
           (plan_.lease_age == 0s ||
            it.ctime + *plan_.lease_age + file_system.mtime_step() <= listing_.time);
  };
  if (!has_waited(info)) return false;
  const sys::Probe probe = directory.probe(name.data(), follow, info);
  if (probe.writer == sys::Writer::Unknown) is_refused_leases_ = true;
  if (probe.writer != sys::Writer::None || !has_waited(probe.info)) return false;
  info = probe.info;
  return true;
}

}  // namespace dirwatch
