#include "watch/finisher.h"

#include <algorithm>

namespace dirwatch {
namespace {

using sys::Writer;

/// Files are judged in bunches, since each bunch costs a read of the event queue.
constexpr size_t kBunch = 256;
/// Most files are closed within this time, and so never need a look.
constexpr Duration kFirstLook = 50ms;
/// A writer that came by another name leaves no event when it goes, so the looks go on.
constexpr Duration kLongestLookInterval = 2s;
/// A new file is in its directory a moment before its creator counts as a writer.
constexpr Duration kOpening = 250ms;
/// Without a lease: the quiet that is asked of a file that nobody was seen to write,
constexpr Duration kQuietIfUnseen = 1s;
/// and of one that was seen being written and never closed.
constexpr Duration kQuietIfUnclosed = 5min;

bool may_be_opening(const sys::FileInfo& info) {
  return info.type == FileType::File && info.size == 0 && info.links == 1;
}

}  // namespace

Hold& Finisher::hold(Directory& directory, std::string_view name, std::optional<EventKind> kind) {
  Hold& hold = work_.holds.hold(directory, name, work_.now + kFirstLook);
  if (kind) hold.kind = merged(hold.kind, *kind);
  hold.quiet_since = work_.now;
  hold.seen = {};
  hold.created = hold.closed = hold.in_doubt = false;
  return hold;
}

void Finisher::release(Directory& directory, std::string_view name, std::string path,
                       EventKind kind, FileType type, const Stamp& stamp) {
  if (const Hold* hold = work_.holds.find(directory, name)) {
    kind = merged(hold->kind, kind);
    work_.holds.release(directory, name);
  }
  FileEntry& entry = directory.files.find_or_add(name);
  entry.type = type;
  entry.stamp = stamp;
  work_.reporter.added(directory, entry, std::move(path), kind);
}

size_t Finisher::judge_arrivals() {
  const Findings& arrivals = work_.arrivals;
  const auto items = work_.arrivals.take(kBunch);
  std::vector<std::optional<sys::Probe>> probes(items.size());
  for (size_t i = 0; i < items.size(); ++i) {
    const Findings::Group& group = arrivals.group_of(items[i]);
    const FileEntry& entry = arrivals.entry_of(items[i]);
    if (entry.type != FileType::File) continue;
    if (!group.just_arrived && age_of(entry.stamp) >= std::max(kRecent, work_.options.settle) &&
        work_.holds.find(*group.directory, arrivals.name_of(items[i])) == nullptr) {
      continue;
    }
    // A remote mount is not touched from the event loop.
    probes[i] = work_.reporter.may_probe(*group.directory)
                    ? probe(*group.directory, arrivals.path_of(items[i]))
                    : sys::Probe{};
  }
  work_.inbox.pull();
  for (size_t i = 0; i < items.size(); ++i) judge(items[i], probes[i]);
  return items.size();
}

/// A file with no `probe` is beyond doubt, unless it has events.
void Finisher::judge(const Findings::Item& item, const std::optional<sys::Probe>& probe) {
  const Findings::Group& group = work_.arrivals.group_of(item);
  Directory& directory = *group.directory;
  FileEntry& entry = work_.arrivals.entry_of(item);
  const std::string_view name = work_.arrivals.name_of(item);
  const WatchOptions& options = work_.options;
  const bool has_writer = probe && probe->writer == Writer::Present;
  const bool is_gone = probe && (probe->info.error != 0 || (probe->writer == Writer::None &&
                                                            probe->info.type != FileType::File));
  if (probe && probe->writer == Writer::None && !is_gone) entry.stamp = Stamp::of(probe->info);
  const Duration age = group.just_arrived ? 0s : age_of(entry.stamp);
  if (options.scan_only && probe && (has_writer || (age > 0s && age < options.settle))) {
    work_.holds.release(directory, name);
    return;
  }

  if (directory.polled) {
    if (probe && (!two_looks_agree(item) || has_writer || is_gone)) return;
  } else if (Hold* held = work_.holds.find(directory, name)) {
    work_.holds.hold(directory, name, work_.now + kFirstLook);
    if (!held->kind) held->kind = group.kind;
    return;
  } else if (work_.inbox.touches(directory, name) || may_change_unseen(entry.stamp) || has_writer ||
             is_gone) {
    hold(directory, name, group.kind);
    return;
  } else if (probe) {
    const bool opening =
        group.just_arrived && may_be_opening(probe->info) && age_of(entry.stamp) < kOpening;
    const bool unproven = probe->writer == Writer::Unknown && age < kQuietIfUnseen;
    if (opening || unproven || age < options.settle) {
      Hold& doubt = hold(directory, name, group.kind);
      doubt.in_doubt = options.scan_only || (!group.just_arrived && age >= options.settle);
      doubt.seen = entry.stamp;
      doubt.quiet_since -= age;
      return;
    }
  }
  const Hold* held = work_.holds.find(directory, name);
  const EventKind kind = held != nullptr ? held->kind.value_or(group.kind) : group.kind;
  work_.holds.release(directory, name);
  work_.reporter.added(directory, entry, work_.arrivals.path_of(item), kind);
}

/// In a polled directory the polls are the looks. A file is held from the first that sees it.
bool Finisher::two_looks_agree(const Findings::Item& item) {
  const Findings::Group& group = work_.arrivals.group_of(item);
  const Stamp& stamp = work_.arrivals.entry_of(item).stamp;
  const std::string_view name = work_.arrivals.name_of(item);
  Hold& hold = work_.holds.hold(*group.directory, name, kNever);
  if (hold.seen.same_version(stamp)) {
    const Duration settle = work_.options.scan_only ? 0s : work_.options.settle;
    return work_.now - hold.quiet_since >= std::max(settle, work_.options.time_between_looks());
  }
  hold.kind = hold.kind.value_or(group.kind);
  hold.in_doubt = !group.just_arrived;
  hold.seen = stamp;
  hold.quiet_since = work_.last_activity = work_.now;
  return false;
}

void Finisher::look_again() {
  if (work_.holds.next_due() <= work_.now) look_at(work_.holds.take_due(work_.now, kBunch));
}

void Finisher::look_at_once() {
  look_at(work_.holds.take_due(work_.now + kFirstLook, work_.holds.size()));
}

bool Finisher::has_doubts() const {
  return work_.holds.any_of([](const Hold& hold) { return hold.in_doubt; });
}

void Finisher::on_poll() {
  work_.holds.for_each([](const Directory& directory, const std::string&, Hold& hold) {
    if (directory.polled) hold.in_doubt = false;
  });
}

void Finisher::look_at(const std::vector<Holds::Key>& due) {
  std::vector<sys::Probe> probes;
  probes.reserve(due.size());
  for (const auto& [directory, name] : due)
    probes.push_back(probe(*directory, directory->path(name)));
  work_.inbox.pull();
  for (size_t i = 0; i < due.size(); ++i) look_at(*due[i].first, due[i].second, probes[i]);
}

void Finisher::look_at(Directory& directory, const std::string& name, const sys::Probe& probe) {
  Hold& hold = work_.holds.hold(directory, name, kNever);
  const auto look_at_time = [&](Instant due) { work_.holds.hold(directory, name, due); };
  const Stamp stamp = Stamp::of(probe.info, directory.file_system);
  if (work_.inbox.touches(directory, name) || may_change_unseen(stamp) ||
      (work_.inbox.has_gap() && !hold.kind)) {
    look_at_time(work_.now + kFirstLook);
    return;
  }
  const bool changed = hold.seen.known() && !hold.seen.same_version(stamp);
  const bool busy = changed || probe.writer == Writer::Present;
  if (probe.info.error != 0 || probe.info.type == FileType::Other ||
      (work_.options.scan_only && busy)) {
    give_up(directory, name, probe.info.error);
    return;
  }
  hold.seen = stamp;
  if (changed) hold.quiet_since = work_.now;
  if (busy) hold.in_doubt = false;
  if (hold.created && may_be_opening(probe.info) && probe.writer == Writer::Unknown) {
    hold.writing = true;
  }

  const Duration quiet = work_.now - hold.quiet_since;
  if (probe.writer == Writer::Present) {
    look_at_time(work_.now + std::clamp(quiet, kFirstLook, kLongestLookInterval));
  } else if (const Duration needed = quiet_needed(hold, probe); quiet < needed) {
    look_at_time(hold.quiet_since + needed);
  } else {
    if (hold.writing && probe.writer == Writer::Unknown) {
      work_.warn("{} was never closed, but has been quiet for five minutes; taking it as finished",
                 directory.path(name));
    }
    conclude(directory, name, probe.info);
  }
}

Duration Finisher::quiet_needed(const Hold& hold, const sys::Probe& probe) const {
  Duration needed{};
  if (probe.writer == Writer::Unknown && !hold.closed) {
    needed = hold.writing ? kQuietIfUnclosed : kQuietIfUnseen;
  } else if (!hold.closed && may_be_opening(probe.info)) {
    needed = kOpening;
  }
  return work_.options.scan_only ? needed : std::max(needed, work_.options.settle);
}

/// Ends the hold on a finished file. If no event is owed and only its mtime differs, then that was
/// set by a call of its own, since a write would have ended in a close.
void Finisher::conclude(Directory& directory, const std::string& name, const sys::FileInfo& info) {
  const Stamp stamp = Stamp::of(info, directory.file_system);
  const std::optional<EventKind> owed = work_.holds.hold(directory, name, kNever).kind;
  FileEntry* entry = directory.files.find(name);
  const bool was_directory = entry != nullptr && entry->type == FileType::Directory;
  if ((info.type == FileType::Directory) != was_directory) {
    give_up(directory, name, ENOENT);
  } else if (owed || entry == nullptr || !entry->current ||
             !entry->stamp.same_but_for_mtime(stamp)) {
    release(directory, name, directory.path(name), owed.value_or(EventKind::Existing), info.type,
            stamp);
  } else {
    work_.holds.release(directory, name);
    if (entry->stamp.mtime != stamp.mtime) work_.reporter.restamped(directory, *entry, stamp.mtime);
  }
}

void Finisher::give_up(Directory& directory, const std::string& name, int error) {
  work_.holds.release(directory, name);
  // No event explains its absence, so only a scan can tell what has happened.
  if (sys::is_absent(error)) {
    work_.to_retry.insert(&directory);
  } else if (error != 0) {
    work_.note_unreadable(directory, error);
  }
}

void Finisher::on_gap() {
  work_.holds.for_each([&](Directory& directory, const std::string& name, Hold& hold) {
    if (!hold.writing && !hold.created) return;
    hold.kind = hold.kind.value_or(EventKind::Existing);
    hold.writing = hold.created = false;
    work_.holds.hold(directory, name, work_.now + kFirstLook);
  });
}

sys::Probe Finisher::probe(const Directory& directory, const std::string& path) {
  const sys::Follow follow = directory.root.follow();
  if (work_.reporter.may_probe(directory)) return work_.kernel->probe(path, follow);
  const sys::FileInfo info = work_.kernel->stat(path, follow);
  return {info.type == FileType::File ? Writer::Unknown : Writer::None, info};
}

bool Finisher::may_change_unseen(const Stamp& stamp) const {
  return work_.inbox.has_gap() && stamp.modified_within(kStampTick, work_.kernel->wall_time());
}

/// How long ago the mtime is. One in the future counts as now, unless it is so far ahead that it
/// cannot be a clock's error and must have been set on a finished file.
Duration Finisher::age_of(const Stamp& stamp) const {
  const WallTime now = work_.reporter.time();
  constexpr Duration kLongAgo = std::chrono::years(200);
  if (stamp.mtime > now + kRecent || stamp.mtime < now - kLongAgo) return kLongAgo;
  return std::max(now - stamp.mtime, Duration{});
}

/// One event stands for two: the latest, unless only the earlier one is selected.
EventKind Finisher::merged(std::optional<EventKind> owed, EventKind latest) const {
  const EventSet wanted = work_.options.events;
  return owed && wanted.has(*owed) && !wanted.has(latest) ? *owed : latest;
}

}  // namespace dirwatch
