#include "watch/pending/pending_files.h"

#include <algorithm>
#include <climits>

namespace dirwatch {
namespace {

using sys::Writer;

/// A scanned file with an older mtime is taken as finished without the cost of a lease.
constexpr Duration kRecent = 1h;

/// Whether the name no longer leads to the regular file that a listing had.
bool is_gone(const sys::Probe& probe) {
  return probe.info.error != 0 ||
         (probe.writer == Writer::None && probe.info.type != FileType::File);
}

}  // namespace

void PendingFiles::hold(const FileRef& file, LastSeen last_seen, std::optional<EventKind> kind) {
  restart(file, last_seen, kind);
}

Hold& PendingFiles::restart(const FileRef& file, LastSeen last_seen,
                            std::optional<EventKind> kind) {
  Hold& hold = holds_.hold(file.directory, file.name, context_.now + kFirstLook);
  hold = {.kind = kind ? merged(hold.kind, *kind) : hold.kind,
          .last_seen = last_seen,
          .quiet_since = context_.now};
  return hold;
}

void PendingFiles::arrive(FileRef& file, EventKind kind, LastSeen last_seen,
                          const sys::Probe& probe) {
  const Stamp stamp = file.stamp_of(probe.info);
  if (judge(Evidence::of(probe, last_seen, 0s), policy_).finished() &&
      !may_change_unseen(file.directory, stamp)) {
    release(file, kind, probe.info.error == 0 ? probe.info.type : FileType::File, stamp);
  } else {
    restart(file, last_seen, kind).seen = stamp;
  }
}

void PendingFiles::release(FileRef& file, EventKind kind, FileType type, const Stamp& stamp) {
  if (const Hold* hold = find(file.directory, file.name)) {
    kind = merged(hold->kind, kind);
    drop(file.directory, file.name);
  }
  FileEntry& entry = file.directory.files.find_or_add(file.name);
  entry.type = type;
  entry.stamp = stamp;
  reporter_.added(file.directory, entry, std::move(file.path), kind);
}

/// All leases are taken first, so that the event queue is read once for the lot.
void PendingFiles::admit(const Findings& arrivals, std::span<const Findings::Item> items) {
  std::vector<Arrival> batch;
  batch.reserve(items.size());
  for (const Findings::Item& item : items) {
    const Findings::Group& group = arrivals.group_of(item);
    Directory& directory = *group.directory;
    auto& [file, entry, same_group, probe] =
        batch.emplace_back(Arrival{{directory, arrivals.name_of(item), arrivals.path_of(item)},
                                   arrivals.entry_of(item),
                                   group});
    if (entry.type == FileType::File &&
        (group.just_arrived || age_of(entry.stamp) < std::max(kRecent, options_.settle) ||
         find(directory, file.name) != nullptr)) {
      // A remote mount is not touched from the event loop.
      probe = options_.may_probe(directory.file_system) ? queue_.probe(directory, file.path)
                                                        : sys::Probe{};
      if (probe->writer == Writer::None && !is_gone(*probe))
        entry.stamp = file.stamp_of(probe->info);
    }
  }
  for (Arrival& arrival : batch) {
    FileRef& file = arrival.file;
    if (file.directory.polled ? is_finished_when_polled(arrival)
                              : is_finished_when_watched(arrival)) {
      const Hold* held = find(file.directory, file.name);
      const EventKind kind = held != nullptr && held->kind ? *held->kind : arrival.group.kind;
      drop(file.directory, file.name);
      reporter_.added(file.directory, arrival.entry, std::move(file.path), kind);
    }
  }
}

bool PendingFiles::is_finished_when_watched(const Arrival& arrival) {
  const auto& [file, entry, group, probe] = arrival;
  if (find(file.directory, file.name) != nullptr) {
    Hold& hold = holds_.hold(file.directory, file.name, context_.now + kFirstLook);
    hold.kind = hold.kind.value_or(group.kind);
    return false;
  }
  if (queue_.touches(file.directory, file.name) || may_change_unseen(file.directory, entry.stamp) ||
      (probe && is_gone(*probe))) {
    restart(file, LastSeen::Nothing, group.kind);
    return false;
  }
  if (!probe) return true;

  const Duration age = age_of(entry.stamp);
  const bool has_writer = probe->writer == Writer::Present;
  Evidence evidence =
      Evidence::of(*probe, LastSeen::Nothing, group.just_arrived || has_writer ? 0s : age);
  evidence.is_blank = evidence.is_blank && group.just_arrived && age < 1s;
  const Verdict verdict = judge(evidence, policy_);
  const bool is_soon = verdict.state == Verdict::State::Soon;
  // A single scan leaves a file that needs more than a moment to the next run.
  if (verdict.finished() || (options_.scan_only && !is_soon)) return verdict.finished();
  Hold& hold = restart(file, LastSeen::Nothing, group.kind);
  hold.delays_scan = is_soon && !group.just_arrived;
  hold.seen = entry.stamp;
  hold.quiet_since -= evidence.quiet;
  return false;
}

/// In a polled directory the polls are the looks. A file is held from the first that sees it.
bool PendingFiles::is_finished_when_polled(const Arrival& arrival) {
  const auto& [file, entry, group, probe] = arrival;
  if (!probe) return true;
  Hold& hold = holds_.hold(file.directory, file.name, kNever);
  const bool is_new = !hold.seen.same_version(entry.stamp);
  if (is_new) {
    hold = {.kind = hold.kind.value_or(group.kind),
            .delays_scan = !group.just_arrived,
            .seen = entry.stamp,
            .quiet_since = context_.now};
    note_activity();
  }
  const Verdict verdict = judge({.writer = probe->writer,
                                 .is_polled = true,
                                 .quiet = context_.now - hold.quiet_since,
                                 .age = options_.scan_only ? age_of(entry.stamp) : 0s},
                                policy_);
  if (options_.scan_only && verdict.state == Verdict::State::Held) drop(file.directory, file.name);
  return verdict.finished() && !is_new && !is_gone(*probe);
}

void PendingFiles::look_again() {
  constexpr size_t kLooksAtOnce = 256;
  if (next_look() <= context_.now) look_at(holds_.take_due(context_.now, kLooksAtOnce));
}

void PendingFiles::look_at_once() {
  look_at(holds_.take_due(context_.now + kFirstLook, size()));
}

void PendingFiles::look_at(const std::vector<Holds::Key>& due) {
  std::vector<std::pair<FileRef, sys::Probe>> looks;
  looks.reserve(due.size());
  for (const auto& [directory, name] : due) {
    FileRef file{*directory, name};
    const sys::Probe probe = queue_.probe(*directory, file.path);
    looks.emplace_back(std::move(file), probe);
  }
  for (auto& [file, probe] : looks) look_at(std::move(file), probe);
}

void PendingFiles::look_at(FileRef file, const sys::Probe& probe) {
  const Instant now = context_.now;
  Hold& hold = holds_.hold(file.directory, file.name, kNever);
  const Stamp stamp = file.stamp_of(probe.info);
  if (queue_.touches(file.directory, file.name) || may_change_unseen(file.directory, stamp) ||
      (queue_.has_gap() && !hold.kind)) {
    holds_.hold(file.directory, file.name, now + kFirstLook);
    return;
  }
  const bool changed = hold.seen.known() && !hold.seen.same_version(stamp);
  const bool busy = changed || probe.writer == Writer::Present;
  if (probe.info.error != 0 || probe.info.type == FileType::Other || (options_.scan_only && busy)) {
    give_up(file, probe.info.error);
    return;
  }
  hold.seen = stamp;
  if (changed) hold.quiet_since = now;
  if (busy) hold.delays_scan = false;

  const Evidence evidence = Evidence::of(probe, hold.last_seen, now - hold.quiet_since);
  const bool has_no_lease = probe.writer == Writer::Unknown;
  if (hold.last_seen == LastSeen::Created && evidence.is_blank && has_no_lease) {
    hold.last_seen = LastSeen::Written;
  }
  const Verdict verdict = judge(evidence, policy_);
  if (!verdict.finished()) {
    holds_.hold(file.directory, file.name, now + verdict.wait);
    return;
  }
  if (hold.last_seen == LastSeen::Written && has_no_lease) {
    reporter_.warn("{} {}; taking it as finished", file.path, verdict.reason);
  }
  conclude(file, hold.kind, probe.info);
}

/// Ends the hold on a finished file. If no event is owed and only its mtime differs, then that was
/// set by a call of its own, since a write would have ended in a close.
void PendingFiles::conclude(FileRef& file, std::optional<EventKind> owed,
                            const sys::FileInfo& info) {
  const Stamp stamp = file.stamp_of(info);
  FileEntry* entry = file.entry();
  const bool was_directory = entry != nullptr && entry->type == FileType::Directory;
  if ((info.type == FileType::Directory) != was_directory) {
    give_up(file, ENOENT);
  } else if (owed || entry == nullptr || !entry->current ||
             !entry->stamp.same_but_for_mtime(stamp)) {
    release(file, owed.value_or(EventKind::Existing), info.type, stamp);
  } else {
    drop(file.directory, file.name);
    if (entry->stamp.mtime != stamp.mtime) reporter_.retimed(file.directory, *entry, stamp.mtime);
  }
}

void PendingFiles::give_up(const FileRef& file, int error) {
  drop(file.directory, file.name);
  // If no event explains its absence, only a scan can tell what has happened.
  if (sys::is_absent(error)) {
    rescans_.request(file.directory, Rescan::Failure);
  } else if (error != 0) {
    rescans_.note_unreadable(file.directory, error);
  }
}

void PendingFiles::on_directory_leaving(Directory& top, uint32_t cookie) {
  if (std::exchange(leaving_cookie_, cookie) != cookie) leaving_uploads_.clear();
  if (size() == 0) return;
  queue_.read();
  const size_t below_at = top.path().size();
  for (Directory* directory : top.subtree()) {
    for (const auto& [name, hold] : holds_.in(*directory)) {
      // A close that is already waiting will find no directory to be handled in.
      if (hold->last_seen != LastSeen::Written || queue_.has_close(*directory, name)) continue;
      leaving_uploads_.insert(directory->path(name).substr(below_at));
    }
  }
}

void PendingFiles::on_directory_arriving(Directory& top, uint32_t cookie) {
  if (cookie != leaving_cookie_) return;
  for (const std::string& below : leaving_uploads_) {
    const std::string path = top.path(below);
    if (path.size() >= PATH_MAX || !top.root.scope->covers(top.root.below(path), false)) continue;
    hold({top.descend(sys::directory_prefix(below)), sys::base_name(below)}, LastSeen::Written,
         EventKind::MovedTo);
  }
}

void PendingFiles::on_poll() {
  holds_.for_each([](const Directory& directory, const std::string&, Hold& hold) {
    if (directory.polled) hold.delays_scan = false;
  });
}

void PendingFiles::on_gap() {
  holds_.for_each([&](Directory& directory, const std::string& name, Hold& hold) {
    if (!hold.awaits_close()) return;
    hold.kind = hold.kind.value_or(EventKind::Existing);
    hold.last_seen = LastSeen::Nothing;
    holds_.hold(directory, name, context_.now + kFirstLook);
  });
}

void PendingFiles::on_stop() {
  holds_.for_each([](Directory& directory, const std::string& name, const Hold& hold) {
    if (!hold.kind || !hold.seen.known()) return;
    FileEntry& entry = directory.files.find_or_add(name);
    entry.stamp = hold.seen;
    entry.current = false;
  });
}

bool PendingFiles::delays_scan() const {
  return holds_.any_of([](const Hold& hold) { return hold.delays_scan; });
}

bool PendingFiles::is_recent(const Stamp& stamp) const {
  return stamp.modified_within(kRecent, context_.wall_time);
}

bool PendingFiles::has_writer(const Directory& directory, const FileEntry& entry) {
  return options_.may_probe(directory.file_system) && is_recent(entry.stamp) &&
         queue_.probe(directory, directory.path(entry)).writer == Writer::Present;
}

/// Whether a write could be both lost in a gap and too close in time to change the stamp.
bool PendingFiles::may_change_unseen(const Directory& directory, const Stamp& stamp) const {
  return queue_.has_gap() &&
         stamp.modified_within(directory.file_system.mtime_step(), context_.kernel->wall_time());
}

/// How long ago the mtime is. One in the future counts as now, unless it is so far ahead that it
/// cannot be a clock's error and must have been set on a finished file.
Duration PendingFiles::age_of(const Stamp& stamp) const {
  const WallTime now = context_.wall_time;
  constexpr Duration kLongAgo = std::chrono::years(200);
  if (stamp.mtime > now + kRecent || stamp.mtime < now - kLongAgo) return kLongAgo;
  return std::max(now - stamp.mtime, Duration{});
}

/// One event stands for two: the latest, unless only the earlier one is selected.
EventKind PendingFiles::merged(std::optional<EventKind> owed, EventKind latest) const {
  return owed && options_.events.has(*owed) && !options_.events.has(latest) ? *owed : latest;
}

}  // namespace dirwatch
