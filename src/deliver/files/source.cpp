#include "deliver/files/source.h"

#include "deliver/files/private_name.h"
#include "model/own_names.h"

namespace dirwatch::deliver {
namespace {

using sys::Writer;

constexpr unsigned kVersionBits = 12;

uint64_t entry_digest(std::string_view name, const sys::FileInfo& info) {
  return lasting_hash(
      sys::formatted("{}/{}/{}", name, info.size, info.mtime.time_since_epoch().count()));
}

sys::Probe look_at_entry(const Place& place, const Change& file, sys::Follow follow) {
  if (file.may_probe) return place.files().probe(place.directory->get(), place.name(), follow);
  const sys::FileInfo info = place.stat(follow);
  return {info.type == FileType::File ? Writer::Unknown : Writer::None, info};
}

void add_contents(const Place& directory, size_t below_at, const Change& folder, sys::Probe& sum,
                  const FileVisitor& inside) {
  for (const Place& child : directory.children()) {
    if (is_deleted_name(child.name())) continue;
    const sys::Probe probe = look_at_entry(child, folder, sys::Follow::No);
    const sys::FileInfo& info = probe.info;
    if (!is_there(info, child.path)) continue;
    if (info.is_placeholder()) sum.writer = Writer::Present;
    if (probe.writer != Writer::None && sum.writer != Writer::Present) sum.writer = probe.writer;
    sum.info.inode += entry_digest(std::string_view(child.path).substr(below_at), info);
    sum.info.mtime = std::max(sum.info.mtime, info.mtime);
    sum.info.ctime = std::max(sum.info.ctime, info.ctime);
    if (info.type == FileType::Directory) {
      add_contents(child, below_at, folder, sum, inside);
    } else {
      sum.info.size += info.size;
    }
    if (inside) inside(child, probe);
  }
}

}  // namespace

sys::Probe look_at(const Place& place, const Change& file, const FileVisitor& inside) {
  sys::Probe probe = look_at_entry(place, file, file.follow());
  if (probe.info.type != FileType::Directory || file.type != FileType::Directory) return probe;
  probe.info.size = probe.info.inode = 0;
  probe.info.mtime = probe.info.birth = {};
  add_contents(place, place.path.size(), file, probe, inside);
  return probe;
}

Source glance_at(const Place& place, Change like) {
  like.type = place.stat().type;
  like.may_probe = false;
  return {like, look_at(place, like)};
}

uint64_t digest_of(const Stamp& stamp) {
  return lasting_hash(sys::formatted("{}/{}/{}", stamp.identity, stamp.size,
                                     stamp.mtime.time_since_epoch().count()));
}

/// The state has one number for it. That is the size and a few bits of the version, on top of a
/// digest of the identity. For another file, taking that off leaves a size that no file has.
uint64_t open_ended_digest_of(const Stamp& stamp) {
  return digest_of({stamp.identity}) + (static_cast<uint64_t>(stamp.size) << kVersionBits) +
         digest_of(stamp) % (uint64_t{1} << kVersionBits);
}

bool is_vouched_for(const Stamp& stamp, uint64_t digest) {
  const auto size = static_cast<int64_t>((digest - digest_of({stamp.identity})) >> kVersionBits);
  return digest == digest_of(stamp) || digest == open_ended_digest_of(stamp) || size < stamp.size;
}

/// Setting only the mtime gives the same event as a write does.
bool WriteSigns::show_a_write() const {
  const bool was_written_and_closed = has(IN_CLOSE_WRITE) && (has(IN_MODIFY) || has_new_mtime);
  const bool is_only_retimed = has_new_mtime && is_mtime_chosen;
  const bool may_have_a_writer = has(IN_MODIFY) && !has_lease && !is_only_retimed;
  const bool has_unexplained_mtime = has_new_mtime && !has(IN_MODIFY | IN_ATTRIB);
  return was_written_and_closed || may_have_a_writer || has_unexplained_mtime || has_lost_events;
}

uint64_t digest_of_directories(const Place& folder, const Change& file) {
  uint64_t digest = 0;
  look_at(folder, file, [&](const Place& place, const sys::Probe& probe) {
    if (probe.info.type != FileType::Directory) return;
    digest += entry_digest(std::string_view(place.path).substr(folder.path.size()), probe.info);
  });
  return digest;
}

std::optional<Duration> Source::guard(const Place& place, bool may_watch) {
  FileOps& files = place.files();
  guarded_at = files.now();
  if (seen.info.type == FileType::Symlink) return 0s;
  if (may_watch && seen.info.type == FileType::File && file.file_system.inotify_sees_all()) {
    watch = files.watch(place.directory->get(), place.name(), file.follow());
  }
  if (watch) {
    const sys::FileInfo now = place.stat(file.follow());
    const bool is_same = now.inode == seen.info.inode && now.mtime == seen.info.mtime;
    return is_same ? std::optional<Duration>(0s) : std::nullopt;
  }
  // Within one step of the file system's clock, a write would leave no trace.
  const Duration step = file.file_system.mtime_step();
  const auto is_fresh = [&](WallTime it) {
    return it > guarded_at - step && it < guarded_at + step;
  };
  return is_fresh(seen.info.mtime) || is_fresh(seen.info.ctime) ? step : 0s;
}

bool Source::outlasts_its_step(FileOps& files) const {
  const Duration step = file.file_system.mtime_step();
  if (!watch || !Stamp::of(seen.info).modified_within(step, guarded_at)) return true;
  files.pause(std::clamp<Duration>(seen.info.mtime + step - files.now(), 0s, 2 * step));
  return (watch->activity().value_or(IN_MODIFY) & IN_MODIFY) == 0;
}

Source::Condition Source::compare(const Place& place) {
  // The kernel queues a close before it drops the writer, so events are read after the lease.
  const sys::Probe probe = look_at(place, file);
  const sys::FileInfo& now = probe.info;
  if (!is_there(now, "it")) return Condition::Gone;
  const bool is_folder = now.type == FileType::Directory;
  const Stamp before = stamp();
  // A server or a FUSE daemon may renumber an inode, but that leaves its ctime as it is.
  const bool is_other = now.inode != seen.info.inode && (is_folder || now.ctime != seen.info.ctime);
  if (now.type != seen.info.type || is_other ||
      before.is_other_file(Stamp::of(now, file.file_system))) {
    return is_folder ? Condition::Rewritten : Condition::Replaced;
  }
  if (probe.writer == Writer::Present || now.size != seen.info.size) return Condition::Rewritten;

  const std::optional<uint32_t> activity = watch ? watch->activity() : std::nullopt;
  const WriteSigns signs{
      .events = activity.value_or(0),
      .has_lost_events =
          watch && !activity && before.modified_within(file.file_system.mtime_step(), guarded_at),
      .has_lease = probe.writer == Writer::None,
      .has_new_mtime = now.mtime != seen.info.mtime,
      .is_mtime_chosen = now.mtime != now.ctime};
  if (signs.show_a_write()) return Condition::Rewritten;
  // The writer that has set the mtime may have the file open still.
  is_guess = is_guess || (signs.has(IN_MODIFY) && !signs.has_lease);
  // The event does not say which of a file's names has changed.
  was_renamed = signs.has(IN_MOVE_SELF) && now.links == 1;
  seen = probe;
  return Condition::Same;
}

}  // namespace dirwatch::deliver
