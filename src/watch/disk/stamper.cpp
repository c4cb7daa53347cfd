#include "watch/disk/stamper.h"

#include <algorithm>

namespace dirwatch {

/// A piece is about a millisecond of work on a local disk, and a few round trips on a remote one.
size_t Stamper::divide() {
  if (options_.keeps_status) listing.files.make_statuses();
  piece_size_ = listing.file_system.is_remote ? 4 : 1024;
  return pieces_ = std::max<size_t>((listing.files.size() + piece_size_ - 1) / piece_size_, 1);
}

bool Stamper::stamp_pieces(const std::atomic<bool>& is_stopped) {
  for (size_t piece = taken_++; piece < pieces_ && !is_stopped; piece = taken_++) {
    stamp_range(piece * piece_size_, std::min((piece + 1) * piece_size_, listing.files.size()));
    if (++done_ == pieces_) return true;
  }
  return false;
}

void Stamper::stamp_range(size_t begin, size_t end) {
  for (size_t position = begin; position < end; ++position) {
    FileEntry& entry = listing.files[position];
    if (entry.stamp.known()) continue;
    const bool may_be_stale =
        !has_fresh_attributes && listing.looks_closely_at(listing.files.name(entry));
    stamp(entry, may_be_stale ? sys::Cache::Bypass : sys::Cache::Use);
  }
}

Listing Stamper::finish() {
  if (!listing.mounted_files.empty()) follow_mounted_files();
  directory.reset();
  listing.files.erase_if([](const FileEntry& entry) { return !entry.stamp.known(); });
  return std::move(listing);
}

/// A file that is a mount point needs a watch of its own, and then another look.
void Stamper::follow_mounted_files() {
  for (const std::string& name : listing.mounted_files) {
    const std::string path = listing.prefix + name;
    const FileSystem its = kernel_.file_system(path);
    if (its.is_remote && listing.weaken_to(its)) {
      for (FileEntry& entry : listing.files) entry.stamp = {};
    }
    if (listing.watch <= 0) continue;
    const int watch =
        plan_.watches(its) ? kernel_.watch_mounted_file(path, {listing.watch, name}) : 0;
    if (watch <= 0) listing.watch = watch;
    listing.files.find(name)->stamp = {};
  }
  stamp_range(0, listing.files.size());
}

void Stamper::stamp(FileEntry& entry, sys::Cache cache) {
  const std::string_view name = listing.files.name(entry);
  sys::Probe probe{.info = directory->stat(name.data(), cache)};
  // A link has taken the name since it was read. An event or the next poll finds its way.
  const bool is_link = probe.info.type == FileType::Symlink && options_.follows_links;
  if (is_link) probe.info = kernel_.stat(listing.prefix + std::string(name), sys::Follow::Yes);
  if (is_link && probe.info.error != 0) return;
  if (probe.info.type == FileType::File && probe.info.starts_mount(listing.device)) {
    const std::lock_guard lock(mutex_);
    listing.mounted_files.emplace(name);
  }
  stamp(entry, probe, is_link ? sys::Follow::Yes : sys::Follow::No);
}

void Stamper::stamp(FileEntry& entry, sys::Probe probe, sys::Follow follow) {
  const std::string_view name = listing.files.name(entry);
  ask_server(name, follow, probe);
  const bool is_proven = prove(name, follow, probe.info);
  const sys::FileInfo& info = probe.info;
  note_failure(info.error);
  // A file may have been replaced by a directory since the names were read, or the reverse.
  // It is left out, and an event or the next poll brings the newcomer.
  const bool same_nature =
      (info.type == FileType::Directory) == (entry.type == FileType::Directory);
  if (info.type == FileType::Other || !same_nature) return;

  if (options_.keeps_status) listing.files.status(entry).update(info);
  entry.type = info.type;
  entry.stamp = Stamp::of(info, listing.file_system);
  entry.is_proven = is_proven;
  entry.is_recent = may_be_unfinished(info, std::max(kLongQuiet, options_.longest_wait()));
  // The event loop does not look at a remote file itself, so it gets the details of one that may
  // have to wait.
  if (listing.looks_closely_at(name) || (listing.file_system.is_remote && needs_close_look(info))) {
    const std::lock_guard lock(mutex_);
    listing.details.emplace(name, probe);
  }
}

/// Takes a closer look at a young file on NFS or SMB, whose clients keep their writes
/// to themselves. An NFSv4 server lets a lease be taken only while no client has the file open for
/// writing, though it may refuse for other reasons. An SMB server answers an open by making the
/// writer send what it has kept, or refuses it if the writer does not share the file. It allows a
/// write lease only while nobody else has the file open, though it too may refuse for other
/// reasons.
void Stamper::ask_server(std::string_view name, sys::Follow follow, sys::Probe& probe) const {
  const FileSystem& file_system = listing.file_system;
  if (!file_system.is_share() || !needs_close_look(probe.info)) return;
  // The writes that an open brings out on SMB may arrive only after it has returned. So a new
  // version is opened at the first of its two looks as well.
  const auto known = listing.target->recent.find(name);
  const bool is_new = known == listing.target->recent.end() ||
                      !known->second.same_version(Stamp::of(probe.info, file_system));
  if (!listing.looks_closely_at(name) && (file_system.is_nfs() || !is_new)) return;
  const std::string path = listing.prefix + std::string(name);
  const bool takes_lease = !plan_.is_scan && options_.use_leases;
  if (!file_system.is_nfs()) {
    const int error = kernel_.open_briefly(path, follow, takes_lease);
    if (error == EBUSY) probe.writer = sys::Writer::Present;
    probe.may_be_open = error == EAGAIN;
  } else if (takes_lease) {
    probe = kernel_.probe(path, follow);
    if (probe.writer == sys::Writer::None) return;
    probe.writer = sys::Writer::Unknown;
  }
  probe.info = kernel_.stat(path, follow, sys::Cache::Bypass);
}

/// Anyone can set an mtime, so age goes by the ctime. One that lies in the future is not old.
bool Stamper::may_be_unfinished(const sys::FileInfo& info, Duration span) const {
  return info.type == FileType::File && (info.ctime > listing.time - span || info.is_placeholder());
}

/// Whether the file may still have a wait before it, on a share. SMB may show the same times for as
/// long as a file is open. That is worth more requests if there is a sign of it, or much at stake.
bool Stamper::needs_close_look(const sys::FileInfo& info) const {
  const FileSystem& file_system = listing.file_system;
  const bool distrusts_times = file_system.may_fill_unseen(info) ||
                               (file_system.share == sys::Share::Smb && options_.takes_files);
  return may_be_unfinished(info,
                           std::max(options_.longest_wait(), distrusts_times ? kLongQuiet : 0s));
}

void Stamper::note_failure(int error) {
  if (error == 0 || sys::is_absent(error)) return;
  const std::lock_guard lock(mutex_);
  listing.error = error;
}

/// Whether a lease shows that a young file is finished. If so, `info` becomes what that has found.
bool Stamper::prove(std::string_view name, sys::Follow follow, sys::FileInfo& info) {
  const FileSystem& file_system = listing.file_system;
  const auto has_waited = [&](const sys::FileInfo& it) {
    const Duration wait = options_.local_wait();
    return it.type == FileType::File && !it.is_placeholder() &&
           (wait == 0s || it.ctime + wait + file_system.mtime_step() <= listing.time);
  };
  if (!takes_leases_ || !directory || !file_system.leases_see_writers() ||
      file_system.is_exported() || !may_be_unfinished(info, kLongQuiet) || !has_waited(info)) {
    return false;
  }
  const sys::Probe probe = directory->probe(name.data(), follow, info);
  if (probe.writer == sys::Writer::Unknown) takes_leases_ = false;
  if (probe.writer != sys::Writer::None || !has_waited(probe.info)) return false;
  info = probe.info;
  return true;
}

}  // namespace dirwatch
