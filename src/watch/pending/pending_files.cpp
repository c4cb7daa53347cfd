#include "watch/pending/pending_files.h"

#include <algorithm>
#include <climits>
#include <utility>

#include "sys/log.h"

namespace dirwatch {
namespace {

using sys::Writer;

/// A scanned file with an older mtime is taken as finished without the cost of a lease.
constexpr Duration kRecent = 1h;
/// A server's clock, or the time zone of a FAT disk, can put a ctime this far into the future.
constexpr Duration kClockError = 26h;

constexpr Verdict kNotYet{Verdict::State::Held};
constexpr Verdict kLongQuiet{Verdict::State::Finished, "was last written over an hour ago", true};
constexpr Verdict kNotAFile{Verdict::State::Finished, "cannot have a writer"};

/// Whether the name no longer leads to the regular file that a listing had.
bool is_gone(const sys::Probe& probe) {
  return probe.info.error != 0 ||
         (probe.writer == Writer::None && probe.info.type != FileType::File);
}

}  // namespace

void PendingFiles::hold(const FileRef& file, LastSeen last_seen, std::optional<EventKind> kind,
                        const std::optional<Origin>& origin) {
  restart(file, last_seen, kind).origin = origin;
}

Hold& PendingFiles::restart(const FileRef& file, LastSeen last_seen,
                            std::optional<EventKind> kind) {
  Hold& hold = holds_.hold(file.directory, file.name, context_.now + kFirstLook);
  hold = {.kind = kind ? merged(hold.kind, *kind) : hold.kind,
          .last_seen = last_seen,
          .since = hold.since == Instant{} ? context_.now : hold.since,
          .quiet_since = context_.now,
          .verdict = {Verdict::State::Held, hold.verdict.reason},
          .origin = hold.origin};
  return hold;
}

void PendingFiles::on_modify(const FileRef& file, bool was_closed) {
  std::optional<Hold::Before> before;
  if (const Hold* held = find(file.directory, file.name)) {
    before = held->awaits_close() ? held->before : Hold::Before{held->seen, held->last_seen};
  } else if (const FileEntry* entry = file.entry(); entry != nullptr && entry->current) {
    before = {entry->stamp, was_closed ? LastSeen::Closed : LastSeen::Placed};
  }
  restart(file, LastSeen::Written, {}).before = before;
}

void PendingFiles::carry_over(const FileRef& file, const Hold& former,
                              const std::optional<Origin>& origin) {
  Hold& hold = restart(file, LastSeen::Written, EventKind::MovedTo);
  hold.before = former.before;
  hold.origin = origin;
}

void PendingFiles::retry_if_mended(const FileRef& file, const sys::FileInfo& info) {
  FileEntry* entry = file.entry();
  const std::optional<Change> failed = failed_.take_if_mended(file.path, info);
  if (!failed || entry == nullptr) return;
  reporter_.warn("running {} again: its mode or owner has changed since it failed", file.path);
  entry->current = false;
  if (file.directory.polled || find(file.directory, file.name) != nullptr) return;
  restart(file, failed->is_guess ? LastSeen::Placed : LastSeen::Closed, failed->kind);
}

void PendingFiles::arrive(FileRef& file, Arrival arrival, LastSeen last_seen,
                          const sys::Probe& probe) {
  const Stamp stamp = file.stamp_of(probe.info);
  const Verdict verdict = judge(Evidence::of(probe, last_seen, 0s), policy_);
  if (verdict.finished() && !may_change_unseen(file.directory, stamp)) {
    note_verdict(file, probe, verdict);
    arrival.verdict = verdict;
    release(file, std::move(arrival), probe.info.error == 0 ? probe.info.type : FileType::File,
            stamp);
  } else {
    Hold& hold = restart(file, last_seen, arrival.kind);
    hold.seen = stamp;
    hold.origin = std::move(arrival.origin);
    if (!verdict.finished()) keep(file, hold, verdict);
  }
}

void PendingFiles::release(FileRef& file, Arrival arrival, FileType type, const Stamp& stamp) {
  if (const Hold* hold = find(file.directory, file.name)) {
    if (arrival.kind != EventKind::CloseWrite) arrival.origin = hold->origin;
    arrival.kind = merged(hold->kind, arrival.kind);
    arrival.held_for = context_.now - hold->since;
    drop(file.directory, file.name);
  }
  FileEntry& entry = file.directory.files.find_or_add(file.name);
  const bool is_alike = entry.type == type && !arrival.origin &&
                        reporter_.is_alike(file.directory, file.name, entry, stamp);
  entry.type = type;
  // A file that is renamed twice in a row is never seen under the name in between.
  entry.stamp = !stamp.known() && arrival.origin ? arrival.origin->stamp : stamp;
  if (is_alike) {
    sys::trace("skipped {}: its size and mtime are as before", file.path);
  } else {
    reporter_.added(file.directory, entry, std::move(file.path), arrival);
  }
}

void PendingFiles::keep(const FileRef& file, Hold& hold, const Verdict& verdict) {
  if (options_.scan_only && verdict.state == Verdict::State::Held) {
    leave(file, verdict.reason);
  } else if (std::exchange(hold.verdict, verdict).reason != verdict.reason) {
    sys::trace("held {}: it {}", file.path, verdict.reason);
  }
}

void PendingFiles::leave(const FileRef& file, std::string_view reason) {
  sys::trace("skipped {}: it {}, and is left for the next run", file.path, reason);
  left_.try_emplace(&file.directory, Obstacle{file.path, std::string(reason)});
  drop(file.directory, file.name);
}

/// A guess is worth a word only where more privilege would make it unnecessary.
void PendingFiles::note_verdict(const FileRef& file, const sys::Probe& probe,
                                const Verdict& verdict) {
  if ((verdict.is_guess || verdict.state == Verdict::State::Soon) &&
      probe.writer == Writer::Unknown && !file.directory.polled &&
      options_.may_probe(file.directory.file_system) && is_recent(file.stamp_of(probe.info))) {
    reporter_.note_guess(file.path);
  }
}

void PendingFiles::note_ctime(Directory& directory, const std::string& name, WallTime ctime) {
  listed_ctimes_[{&directory, name}] = ctime;
}

/// All leases are taken first, so that the event queue is read once for the lot. Findings that need
/// none, and come before the first that does, go ahead at once.
void PendingFiles::admit(const Findings& arrivals, std::span<const Findings::Item> items) {
  std::vector<Finding> findings;
  for (const Findings::Item& item : items) {
    Finding finding = look_at(arrivals, item);
    if (findings.empty() && !finding.probe) {
      admit(finding);
    } else {
      findings.push_back(std::move(finding));
    }
  }
  for (Finding& finding : findings) admit(finding);
}

void PendingFiles::admit(Finding& finding) {
  FileRef& file = finding.file;
  const Verdict verdict = file.directory.polled ? judge_polled(finding) : judge_watched(finding);
  if (finding.probe) note_verdict(file, *finding.probe, verdict);
  if (!verdict.finished()) return;
  Arrival arrival{finding.group.kind, verdict};
  if (const Hold* held = find(file.directory, file.name)) {
    arrival.kind = held->kind.value_or(arrival.kind);
    arrival.held_for = context_.now - held->since;
    drop(file.directory, file.name);
  }
  reporter_.added(file.directory, finding.entry, std::move(file.path), arrival);
}

PendingFiles::Finding PendingFiles::look_at(const Findings& arrivals, const Findings::Item& item) {
  const Findings::Group& group = arrivals.group_of(item);
  Directory& directory = *group.directory;
  Finding finding{
      {directory, arrivals.name_of(item), arrivals.path_of(item)}, arrivals.entry_of(item), group};
  const FileRef& file = finding.file;
  if (!listed_ctimes_.empty()) {
    const auto listed = listed_ctimes_.extract({&directory, std::string(file.name)});
    if (listed) finding.ctime = listed.mapped();
  }
  if (finding.entry.type != FileType::File ||
      !(group.just_arrived || finding.ctime || is_recent(finding.entry.stamp) ||
        find(directory, file.name) != nullptr)) {
    return finding;
  }
  finding.probe = sys::Probe{};
  // A remote mount is not touched from the event loop.
  if (!options_.may_probe(directory.file_system)) return finding;
  const sys::Probe& probe = finding.probe.emplace(queue_.probe(directory, file.path));
  if (is_gone(probe)) return finding;
  if (probe.writer == Writer::None) finding.entry.stamp = file.stamp_of(probe.info);
  if (options_.settle > 0s) finding.ctime = probe.info.ctime;
  return finding;
}

Verdict PendingFiles::judge_watched(const Finding& finding) {
  const auto& [file, entry, group, probe, ctime] = finding;
  if (find(file.directory, file.name) != nullptr) {
    Hold& hold = holds_.hold(file.directory, file.name, context_.now + kFirstLook);
    hold.kind = hold.kind.value_or(group.kind);
    return kNotYet;
  }
  if (queue_.touches(file.directory, file.name) || may_change_unseen(file.directory, entry.stamp) ||
      (probe && is_gone(*probe))) {
    restart(file, LastSeen::Nothing, group.kind);
    return kNotYet;
  }
  if (!probe) return entry.type == FileType::File ? kLongQuiet : kNotAFile;

  const Duration age = age_of(entry.stamp.mtime, file.directory, kRecent);
  Evidence evidence = Evidence::of(*probe, LastSeen::Nothing, group.just_arrived ? 0s : age);
  evidence.is_blank = evidence.is_blank && group.just_arrived && age < 1s;
  // Anyone can set an mtime, so --settle goes by the ctime. A file that has none here is old.
  if (options_.settle > 0s) {
    evidence.quiet = age_of(ctime.value_or(WallTime::min()), file.directory, kClockError);
  }
  if (probe->writer == Writer::Present) evidence.quiet = 0s;
  const Verdict verdict = judge(evidence, policy_);
  if (verdict.finished()) return verdict;
  Hold& hold = restart(file, LastSeen::Nothing, group.kind);
  hold.delays_scan = verdict.state == Verdict::State::Soon && !group.just_arrived;
  hold.seen = entry.stamp;
  hold.quiet_since -= evidence.quiet;
  keep(file, hold, verdict);
  return verdict;
}

/// In a polled directory the polls are the looks. A file is held from the first that sees it.
Verdict PendingFiles::judge_polled(const Finding& finding) {
  const auto& [file, entry, group, probe, ctime] = finding;
  if (!probe) return entry.type == FileType::File ? kLongQuiet : kNotAFile;
  Hold& hold = holds_.hold(file.directory, file.name, kNever);
  const bool is_new = !hold.seen.same_version(entry.stamp) ||
                      (ctime && hold.ctime != WallTime{} && hold.ctime != *ctime);
  hold.ctime = ctime.value_or(hold.ctime);
  if (is_new) {
    hold.kind = hold.kind.value_or(group.kind);
    hold.delays_scan = !group.just_arrived;
    hold.seen = entry.stamp;
    hold.since = hold.quiet_since = context_.now;
    note_activity();
  }
  Evidence evidence{
      .writer = probe->writer, .is_polled = true, .quiet = context_.now - hold.quiet_since};
  // A server's clock may be behind. So only a single scan, which cannot wait, trusts it.
  if (options_.scan_only) {
    evidence.age = age_of(ctime.value_or(WallTime::min()), file.directory, kClockError);
  }
  const Verdict verdict = judge(evidence, policy_);
  if (!verdict.finished()) {
    keep(file, hold, verdict);
    return verdict;
  }
  return is_new || is_gone(*probe) || may_change_unseen(file.directory, entry.stamp) ? kNotYet
                                                                                     : verdict;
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
  if (probe.info.error != 0 || probe.info.type == FileType::Other) {
    give_up(file, probe.info.error);
    return;
  }
  if (changed && options_.scan_only) {
    leave(file, "is still changing");
    return;
  }
  hold.seen = stamp;
  if (changed) hold.quiet_since = now;
  if (changed || probe.writer == Writer::Present) hold.delays_scan = false;
  if (options_.settle > 0s && probe.info.ctime <= context_.wall_time) {
    hold.quiet_since = std::max(hold.quiet_since, now - (context_.wall_time - probe.info.ctime));
  }
  if (hold.before && was_only_retimed(file, hold, probe.info)) {
    hold.last_seen = hold.before->last_seen;
  }
  hold.before.reset();

  const Evidence evidence = Evidence::of(probe, hold.last_seen, now - hold.quiet_since);
  const bool has_no_lease = probe.writer == Writer::Unknown;
  if (hold.last_seen == LastSeen::Created && evidence.is_blank && has_no_lease) {
    hold.last_seen = LastSeen::Written;
  }
  const Verdict verdict = judge(evidence, policy_);
  if (!verdict.finished()) {
    holds_.hold(file.directory, file.name, now + verdict.wait);
    keep(file, hold, verdict);
    return;
  }
  if (hold.last_seen == LastSeen::Written && has_no_lease) {
    reporter_.warn("{} {}; taking it as finished", file.path, verdict.reason);
  }
  note_verdict(file, probe, verdict);
  hold.verdict = verdict;
  conclude(file, hold, probe.info);
}

/// Whether an IN_MODIFY only set the mtime, so that no close will follow. A write sets the mtime
/// and the ctime to the present; a rename then moves the ctime on.
bool PendingFiles::was_only_retimed(const FileRef& file, const Hold& hold,
                                    const sys::FileInfo& info) const {
  const Stamp& before = hold.before.value().stamp;
  const Stamp stamp = file.stamp_of(info);
  if (before.known() && !before.same_but_for_mtime(stamp)) return false;
  const Duration step = file.directory.file_system.mtime_step();
  const WallTime earliest_write =
      hold.kind != EventKind::MovedTo
          ? info.ctime
          : std::max(info.birth, before.mtime < info.ctime ? before.mtime : WallTime{});
  return info.mtime < earliest_write - step || info.mtime > info.ctime + step || !is_recent(stamp);
}

/// Ends the hold on a finished file. If no event is owed and only its mtime differs, then that was
/// set by a call of its own, since a write would have ended in a close.
void PendingFiles::conclude(FileRef& file, const Hold& hold, const sys::FileInfo& info) {
  const std::optional<EventKind> owed = hold.kind;
  const Stamp stamp = file.stamp_of(info);
  FileEntry* entry = file.entry();
  const bool was_directory = entry != nullptr && entry->type == FileType::Directory;
  if ((info.type == FileType::Directory) != was_directory) {
    give_up(file, ENOENT);
  } else if (owed || entry == nullptr || !entry->current || !entry->announced ||
             !entry->stamp.same_but_for_mtime(stamp)) {
    release(file, {owed.value_or(EventKind::Existing), hold.verdict}, info.type, stamp);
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
      leaving_uploads_.emplace(directory->path(name).substr(below_at), *hold);
    }
  }
}

void PendingFiles::on_directory_arriving(Directory& top, uint32_t cookie) {
  if (cookie != leaving_cookie_) return;
  for (const auto& [below, former] : leaving_uploads_) {
    const std::string path = top.path(below);
    if (path.size() >= PATH_MAX || !top.root.scope->covers(top.root.below(path), false)) continue;
    carry_over({top.descend(sys::directory_prefix(below)), sys::base_name(below)}, former);
  }
}

/// A file that is still held after its second poll delays the scan no longer, unless it only waits
/// for its mtime to grow old enough to be trusted.
void PendingFiles::on_poll() {
  holds_.for_each([&](const Directory& directory, const std::string&, Hold& hold) {
    const Duration young = directory.file_system.mtime_step() + options_.time_between_looks() / 2;
    if (directory.polled && (hold.verdict.state == Verdict::State::Held ||
                             !hold.seen.modified_within(young, context_.wall_time))) {
      hold.delays_scan = false;
    }
  });
}

void PendingFiles::on_gap() {
  holds_.for_each([&](Directory& directory, const std::string& name, Hold& hold) {
    if (!hold.awaits_close()) return;
    hold.kind = hold.kind.value_or(EventKind::Existing);
    hold.last_seen = LastSeen::Nothing;
    hold.before.reset();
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

bool PendingFiles::has_writer(const Directory& directory, const std::string& path) {
  return options_.may_probe(directory.file_system) &&
         queue_.probe(directory, path).writer == Writer::Present;
}

std::optional<Obstacle> PendingFiles::obstacle_in(Directory& directory) const {
  if (const auto held = holds_.in(directory, 1); !held.empty()) {
    return Obstacle{directory.path(held[0].first), std::string(held[0].second->verdict.reason)};
  }
  const auto left = left_.find(&directory);
  return left == left_.end() ? std::nullopt : std::optional(left->second);
}

std::vector<std::string> PendingFiles::names_in(Directory& directory) const {
  std::vector<std::string> names;
  for (const auto& [name, hold] : holds_.in(directory)) names.emplace_back(name);
  return names;
}

void PendingFiles::drop_all(Directory& directory) {
  holds_.erase_all(directory);
  left_.erase(&directory);
}

/// Whether a write could be both unseen, in a gap or between polls, and too close in time to change
/// the stamp.
bool PendingFiles::may_change_unseen(const Directory& directory, const Stamp& stamp) const {
  return (queue_.has_gap() || directory.polled) &&
         stamp.modified_within(directory.file_system.mtime_step(), context_.kernel->wall_time());
}

/// How long ago a file's time is, at least. One in the future counts as now, unless it is too far
/// ahead for a clock's error: then it was set, and says nothing.
Duration PendingFiles::age_of(WallTime time, const Directory& directory,
                              Duration clock_error) const {
  const WallTime now = context_.wall_time;
  constexpr Duration kLongAgo = std::chrono::years(200);
  if (time > now + clock_error || time < now - kLongAgo) return kLongAgo;
  const Duration rounding = directory.file_system.mtime_step() - FileSystem{}.mtime_step();
  return std::max(now - time - rounding, Duration{});
}

/// One event stands for two: the latest, unless only the earlier one is selected.
EventKind PendingFiles::merged(std::optional<EventKind> owed, EventKind latest) const {
  return owed && options_.events.has(*owed) && !options_.events.has(latest) ? *owed : latest;
}

}  // namespace dirwatch
