#include "watch/pending/pending_files.h"

#include <algorithm>
#include <utility>

#include "sys/log.h"

namespace dirwatch {
namespace {

using sys::Writer;
using WriterAt = Hold::WriterAt;

/// A server's clock, or the time zone of a FAT disk, can put a ctime this far into the future.
constexpr Duration kClockError = 26h;

/// The kernel's NFS server keeps a file open for two to four seconds after an NFSv3 client's write,
/// and closes it sooner only if a lease is asked for. So a close that comes sooner is a real one.
constexpr Duration kServerCloses = 1500ms;

constexpr Verdict kNotYet{Verdict::State::Held};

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
          .reopenings = hold.reopenings,
          .has_waited = hold.has_waited,
          .writer_at = hold.writer_at,
          .since = hold.since == Instant{} ? context_.now : hold.since,
          .quiet_since = context_.now,
          .verdict = {Verdict::State::Held, hold.verdict.reason},
          .origin = hold.origin};
  return hold;
}

void PendingFiles::on_modify(const FileRef& file, bool was_closed) {
  writes_.note(file.directory, file.name);
  std::optional<Hold::Before> before;
  if (const Hold* held = find(file.directory, file.name)) {
    before = held->awaits_close() ? held->before : Hold::Before{held->seen, held->last_seen};
  } else if (const FileEntry* entry = file.entry(); entry != nullptr && entry->current) {
    before = {entry->stamp, was_closed ? LastSeen::Closed : LastSeen::Placed};
  }
  restart(file, LastSeen::Written, {}).before = before;
}

void PendingFiles::on_attrib(const FileRef& file) {
  Hold* hold = holds_.find(file.directory, file.name);
  if (hold != nullptr && hold->before) hold->before->has_later_ctime = true;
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
  Hold next{.last_seen = last_seen,
            .was_renamed = arrival.kind == EventKind::MovedTo,
            .quiet_since = context_.now};
  if (Hold* held = holds_.find(file.directory, file.name)) {
    if (held->has_waited && held->reopenings < UINT8_MAX) ++held->reopenings;
    next.writer_at = held->writer_at;
    next.reopenings = held->reopenings;
  }
  if (next.writer_at == WriterAt::Unknown && !next.was_renamed &&
      age_of(probe.info.ctime, file.directory) >= kServerCloses) {
    next.writer_at = WriterAt::Anywhere;
  }
  const Verdict verdict = judge(evidence_of(file, probe, next), policy_);
  arrival.status.update(probe.info);
  if (verdict.finished() && !may_change_unseen(file.directory, stamp)) {
    note_verdict(file, probe, verdict);
    arrival.verdict = verdict;
    release(file, std::move(arrival), probe.info.error == 0 ? probe.info.type : FileType::File,
            stamp);
  } else {
    Hold& hold = restart(file, last_seen, arrival.kind);
    hold.was_renamed = next.was_renamed;
    hold.writer_at = next.writer_at;
    hold.seen = stamp;
    hold.ctime = probe.info.ctime;
    hold.origin = std::move(arrival.origin);
    if (!verdict.finished()) keep(file, hold, verdict);
  }
}

void PendingFiles::release(FileRef& file, Arrival arrival, FileType type, const Stamp& stamp) {
  if (const Hold* hold = find(file.directory, file.name)) {
    if (arrival.kind != EventKind::CloseWrite) arrival.origin = hold->origin;
    arrival.kind = merged(hold->kind, arrival.kind);
    arrival.held_for = context_.now - hold->since;
    arrival.reopenings = hold->reopenings;
  }
  if (options_.keeps_status && stamp.known() && !arrival.status.known()) {
    arrival.status.update(queue_.stat(file));
  }
  if (defers_if_young(file, arrival, type, stamp)) return;
  drop(file.directory, file.name);
  FileEntry& entry = file.directory.files.find_or_add(file.name);
  const bool is_alike = entry.type == type && !arrival.origin &&
                        reporter_.is_alike(file.directory, file.name, entry, stamp);
  // If the name was that of a file, then only the PATH which reports that can have announced it.
  if (type == FileType::Directory && entry.type != type && reporter_.is_anothers(file))
    entry.announced = false;
  entry.type = type;
  entry.is_recent = true;
  if (options_.keeps_status) {
    arrival.status.reported = file.directory.files.status(entry).reported;
    file.directory.files.status(entry) = arrival.status;
  }
  // A file that is renamed twice in a row is never seen under the name in between.
  entry.stamp = !stamp.known() && arrival.origin ? arrival.origin->stamp : stamp;
  if (is_alike) {
    sys::trace("skipped {}: its size and mtime are as before", file.path);
    reporter_.new_access(file.directory, entry);
  } else {
    reporter_.added(file.directory, entry, std::move(file.path), arrival);
  }
}

/// A file that is too young for --min-age is held until it is old enough, and is judged then. One
/// that is gone already has never reached that age.
bool PendingFiles::defers_if_young(const FileRef& file, const Arrival& arrival, FileType type,
                                   const Stamp& stamp) {
  if (!options_.stat_filter.min_age || type == FileType::Directory) return false;
  const WallTime ctime = stamp.known() ? arrival.status.ctime : context_.wall_time;
  const Duration youth = options_.stat_filter.youth(ctime, context_.wall_time);
  if (youth == 0s || reporter_.is_companion(file.directory, file.name)) return false;
  Hold& hold =
      holds_.hold(file.directory, file.name, file.directory.polled ? kNever : context_.now + youth);
  if (hold.since == Instant{}) hold.since = context_.now;
  if (!hold.seen.same_version(stamp)) {
    hold.quiet_since = context_.now - (file.directory.polled ? 0s : age_of(ctime, file.directory));
    hold.writer_at = WriterAt::Anywhere;
  }
  if (arrival.kind == EventKind::CloseWrite && !arrival.verdict.is_guess) {
    hold.last_seen = LastSeen::Closed;
  }
  hold.kind = arrival.kind;
  hold.origin = arrival.origin;
  hold.seen = stamp;
  hold.ctime = ctime;
  hold.delays_scan = false;
  keep(file, hold, {Verdict::State::Held, kYoungerThanMinAge});
  return true;
}

bool PendingFiles::is_old_enough(const Hold& hold) const {
  const StatFilter& filter = options_.stat_filter;
  return !filter.min_age ||
         (hold.ctime != WallTime{} && filter.youth(hold.ctime, context_.wall_time) == 0s);
}

void PendingFiles::keep(const FileRef& file, Hold& hold, const Verdict& verdict) {
  if (verdict.state == Verdict::State::Waiting) {
    hold.has_waited = true;
    hold.delays_scan = hold.delays_scan && options_.scan_only;
    reporter_.note_wait(file.path, verdict.wait);
  }
  if (options_.scan_only && verdict.state == Verdict::State::Held) {
    if (verdict.reason == kOpenForWriting) writes_.report_open(file);
    leave(file, verdict.reason);
  } else if (std::exchange(hold.verdict, verdict).reason != verdict.reason) {
    sys::trace("held {}: it {}", file.path, verdict.reason);
  }
}

void PendingFiles::leave(const FileRef& file, std::string_view reason) {
  sys::trace("skipped {}: it {}, and is left for the next run", file.path, reason);
  if (reason != kYoungerThanMinAge)
    left_.try_emplace(&file.directory, Obstacle{file.path, std::string(reason)});
  drop(file.directory, file.name);
}

/// A guess is worth a word only where more privilege would make it unnecessary.
void PendingFiles::note_verdict(const FileRef& file, const sys::Probe& probe,
                                const Verdict& verdict) {
  const bool is_or_awaits_guess =
      verdict.finished() ? verdict.is_guess : verdict.state != Verdict::State::Held;
  if (is_or_awaits_guess && probe.writer == Writer::Unknown && probe.info.type == FileType::File &&
      !file.directory.polled && !file.directory.file_system.is_exported() &&
      options_.may_probe(file.directory.file_system)) {
    reporter_.note_guess(file.path);
  }
}

void PendingFiles::note_look(Directory& directory, const std::string& name,
                             const sys::Probe& probe) {
  listed_looks_[{&directory, name}] = probe;
}

/// Only delivery can tell whether a companion was written after its file. Until then each file is
/// given the benefit of that, and delivery adds the rest of the wait if it was not.
Evidence PendingFiles::evidence_of(const FileRef& file, const sys::Probe& probe,
                                   const Hold& hold) const {
  Evidence evidence = Evidence::of(probe, file.directory.file_system, hold.last_seen,
                                   context_.now - hold.quiet_since);
  evidence.is_polled = file.directory.polled;
  evidence.age = evidence.quiet + hold.head_start;
  evidence.was_renamed = hold.was_renamed;
  evidence.may_be_nfs = hold.writer_at == WriterAt::Anywhere;
  evidence.has_marker = options_.has_companions;
  evidence.may_be_open = hold.may_be_open;
  evidence.is_opened = context_.opens && context_.opens->is_open(file.path);
  evidence.reopenings = hold.reopenings;
  return evidence;
}

/// For a finding that needed no further look.
Evidence PendingFiles::evidence_of(const Finding& finding) const {
  if (finding.entry.is_proven) {
    return {.writer = Writer::None,
            .age = options_.local_wait(),
            .file_system = finding.file.directory.file_system};
  }
  return {.file_system = finding.file.directory.file_system,
          .is_regular = finding.entry.type == FileType::File,
          .is_old = true};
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
  if (is_passed_over(finding)) return;
  const Verdict verdict = file.directory.polled ? judge_polled(finding) : judge_watched(finding);
  if (finding.probe) note_verdict(file, *finding.probe, verdict);
  if (!verdict.finished()) return;
  Arrival arrival{finding.group.kind, verdict};
  arrival.was_there = arrival.kind == EventKind::Existing && !finding.group.just_arrived;
  if (const Hold* held = find(file.directory, file.name)) {
    arrival.kind = held->kind.value_or(arrival.kind);
    arrival.held_for = context_.now - held->since;
    drop(file.directory, file.name);
  }
  reporter_.added(file.directory, finding.entry, std::move(file.path), arrival);
}

/// Whether a finding is dealt with, finished or not. No wait is spent on one that is not selected.
bool PendingFiles::is_passed_over(Finding& finding) {
  auto& [file, entry, group, probe] = finding;
  if (pass_to_reader(file, false)) return entry.current = true;
  if (!options_.keeps_status) return false;
  const Hold* hold = find(file.directory, file.name);
  if (hold != nullptr && !file.directory.polled) return false;
  const Arrival arrival{.kind = hold != nullptr ? hold->kind.value_or(group.kind) : group.kind,
                        .status = file.directory.files.status(entry)};
  if (!options_.stat_filter.is_too_early(arrival.status.ctime) || hold != nullptr ||
      reporter_.is_companion(file.directory, file.name)) {
    return defers_if_young(file, arrival, entry.type, entry.stamp);
  }
  reporter_.added(file.directory, entry, std::move(file.path), arrival);
  return true;
}

PendingFiles::Finding PendingFiles::look_at(const Findings& arrivals, const Findings::Item& item) {
  const Findings::Group& group = arrivals.group_of(item);
  Directory& directory = *group.directory;
  Finding finding{
      {directory, arrivals.name_of(item), arrivals.path_of(item)}, arrivals.entry_of(item), group};
  const FileRef& file = finding.file;
  if (!listed_looks_.empty()) {
    const auto listed = listed_looks_.extract({&directory, std::string(file.name)});
    if (listed) finding.probe = listed.mapped();
  }
  if (finding.entry.type != FileType::File) finding.probe.reset();
  const bool is_in_doubt =
      finding.entry.is_recent && (!finding.entry.is_proven || directory.polled);
  if (finding.probe || finding.entry.type != FileType::File ||
      !(group.just_arrived || is_in_doubt || find(directory, file.name) != nullptr)) {
    return finding;
  }
  // A remote mount is not touched from the event loop. Its listing has details of all young files.
  finding.probe =
      directory.file_system.is_remote ? sys::Probe{} : queue_.probe(directory, file.path);
  if (finding.probe->writer == Writer::None && !is_gone(*finding.probe)) {
    finding.entry.stamp = file.stamp_of(finding.probe->info);
    if (options_.keeps_status) directory.files.status(finding.entry).update(finding.probe->info);
  }
  return finding;
}

Verdict PendingFiles::judge_watched(const Finding& finding) {
  const auto& [file, entry, group, probe] = finding;
  if (find(file.directory, file.name) != nullptr) {
    Hold& hold = holds_.hold(file.directory, file.name, context_.now + kFirstLook);
    hold.kind = hold.kind.value_or(group.kind);
    if (hold.writer_at == WriterAt::Unknown) hold.writer_at = WriterAt::Anywhere;
    return kNotYet;
  }
  if (queue_.touches(file.directory, file.name) || may_change_unseen(file.directory, entry.stamp) ||
      (probe && is_gone(*probe))) {
    Hold& hold = restart(file, LastSeen::Nothing, group.kind);
    hold.writer_at = WriterAt::Anywhere;
    hold.ctime = file.directory.files.status_of(entry).ctime;
    return kNotYet;
  }
  if (!probe) return judge(evidence_of(finding), policy_);

  // A file in a new directory may be as young as that is, unless its ctime is needed to settle.
  const Duration age = age_of(probe->info.ctime, file.directory);
  const bool is_quiet =
      probe->writer != Writer::Present && (!group.just_arrived || options_.settle > 0s);
  const Hold found{.was_renamed = group.kind == EventKind::MovedTo,
                   .writer_at = WriterAt::Anywhere,
                   .quiet_since = context_.now - (is_quiet ? age : 0s)};
  Evidence evidence = evidence_of(file, *probe, found);
  evidence.is_blank = evidence.is_blank && group.just_arrived && age < 1s;
  const Verdict verdict = judge(evidence, policy_);
  if (verdict.finished()) return verdict;
  Hold& hold = restart(file, LastSeen::Nothing, group.kind);
  hold.delays_scan = verdict.state != Verdict::State::Held && !group.just_arrived;
  hold.was_renamed = found.was_renamed;
  hold.writer_at = WriterAt::Anywhere;
  hold.seen = entry.stamp;
  hold.ctime = probe->info.ctime;
  hold.quiet_since = found.quiet_since;
  keep(file, hold, verdict);
  return verdict;
}

/// In a polled directory the polls are the looks. A file is held from the first that sees it.
Verdict PendingFiles::judge_polled(const Finding& finding) {
  const auto& [file, entry, group, probe] = finding;
  if (!probe) return judge(evidence_of(finding), policy_);
  Hold& hold = holds_.hold(file.directory, file.name, kNever);
  // A file that has gone since the listing keeps its age, until a poll shows what has become of it.
  const WallTime ctime = probe->info.error == 0 ? probe->info.ctime : hold.ctime;
  const bool may_fill_unseen = file.directory.file_system.may_fill_unseen(probe->info);
  const uint64_t holes = may_fill_unseen ? probe->info.holes : 0;
  const bool is_new = std::exchange(hold.holes, holes) != holes ||
                      !hold.seen.same_version(entry.stamp) ||
                      (options_.settle != 0s && hold.ctime != WallTime{} && hold.ctime != ctime);
  // The times of an open file may stand still until it is too old to be asked about.
  hold.may_be_open = probe->may_be_open.value_or(hold.may_be_open && hold.ctime == ctime);
  hold.ctime = ctime;
  hold.polled_at = context_.now;
  if (is_new) {
    if (hold.has_waited && hold.reopenings < UINT8_MAX) ++hold.reopenings;
    hold.has_waited = false;
    hold.kind = hold.kind.value_or(group.kind);
    hold.delays_scan = !group.just_arrived;
    hold.writer_at = WriterAt::Anywhere;
    hold.seen = entry.stamp;
    hold.since = hold.quiet_since = context_.now;
    // A server's clock may be behind, so a ctime counts only for a file that was there at the
    // start.
    // --settle is more wary: it needs an old mtime too, except in a single scan, which cannot wait.
    const bool trusts_ctime = !group.just_arrived && !may_fill_unseen &&
                              (!options_.settle || options_.scan_only ||
                               !entry.stamp.modified_within(kLongQuiet, context_.wall_time));
    hold.head_start = trusts_ctime ? age_of(probe->info.ctime, file.directory) : 0s;
    note_activity();
  }
  if (hold.may_be_open && !options_.settle) hold.head_start = 0s;
  const Verdict verdict = judge(evidence_of(file, *probe, hold), policy_);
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
  writes_.report(holds_);
}

void PendingFiles::look_at_once() {
  look_at(holds_.take_due(context_.now + kFirstLook, size()));
}

void PendingFiles::look_at(const std::vector<Holds::Key>& due) {
  std::vector<std::pair<FileRef, sys::Probe>> looks;
  looks.reserve(due.size());
  for (const auto& [directory, name] : due) {
    if (defers_look(*directory, name)) continue;
    FileRef file{*directory, name};
    const sys::Probe probe = queue_.probe(*directory, file.path);
    looks.emplace_back(std::move(file), probe);
  }
  for (auto& [file, probe] : looks) look_at(std::move(file), probe);
}

/// In an exported directory, a lease on a file that has just been written would make the NFS server
/// close it, and that close would pass for a local writer's. A link has not been written.
bool PendingFiles::defers_look(Directory& directory, const std::string& name) {
  if (!directory.file_system.is_exported()) return false;
  const Hold& hold = holds_.hold(directory, name, kNever);
  const Instant due = hold.quiet_since + kServerCloses + kFirstLook;
  if (!hold.awaits_close() || due <= context_.now ||
      (hold.last_seen == LastSeen::Created && queue_.stat({directory, name}).size > 0 &&
       !queue_.touches(directory, name))) {
    return false;
  }
  holds_.hold(directory, name, due);
  return true;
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
    writes_.report_open(file);
    leave(file, "is still changing");
    return;
  }
  // A write whose event was lost has undone what a close or a rename had shown.
  if (changed && !hold.seen.same_but_for_mtime(stamp) && !hold.awaits_close()) {
    hold.last_seen = LastSeen::Nothing;
    hold.was_renamed = false;
  }
  hold.seen = stamp;
  hold.ctime = probe.info.ctime;
  // The event for a chmod is dropped if one for a write follows it, and the file may stay open.
  if (const FileEntry* known = options_.keeps_status ? file.entry() : nullptr;
      known != nullptr && !known->stamp.is_other_file(stamp)) {
    file.directory.files.status(*known).update(probe.info);
    reporter_.new_access(file.directory, *known);
  }
  if (changed) hold.quiet_since = now;
  if (changed || probe.writer == Writer::Present) hold.delays_scan = false;
  if (options_.settle > 0s && probe.info.ctime <= context_.wall_time) {
    hold.quiet_since = std::max(hold.quiet_since, now - (context_.wall_time - probe.info.ctime));
  }
  if (hold.before && was_only_retimed(file, hold, probe.info)) {
    hold.last_seen = hold.before->last_seen;
  }
  hold.before.reset();
  // Only a real writer outlasts a lease, and only an NFS client writes without one.
  const bool has_writer = probe.writer == Writer::Present;
  if (std::exchange(hold.had_writer, has_writer) && has_writer &&
      now - hold.quiet_since >= kServerCloses) {
    hold.writer_at = WriterAt::Here;
  } else if (probe.writer == Writer::None && hold.awaits_close() &&
             (hold.last_seen == LastSeen::Written || probe.info.size == 0)) {
    hold.writer_at = WriterAt::Anywhere;
  }

  const Evidence evidence = evidence_of(file, probe, hold);
  const bool has_no_lease = probe.writer == Writer::Unknown;
  if (hold.last_seen == LastSeen::Created && evidence.is_blank && has_no_lease) {
    hold.last_seen = LastSeen::Written;
  }
  // The waits are for news. Delivery has to hear at once that a new mtime is none.
  const Verdict verdict = judge(evidence, is_news(file, hold, stamp) ? policy_ : FinishPolicy{});
  if (!verdict.finished()) {
    holds_.hold(file.directory, file.name, now + verdict.wait);
    if (verdict.state == Verdict::State::Waiting && hold.last_seen != LastSeen::Closed) {
      note_verdict(file, probe, verdict);
    }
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
/// and the ctime to the present; a rename or a chmod then moves the ctime on.
bool PendingFiles::was_only_retimed(const FileRef& file, const Hold& hold,
                                    const sys::FileInfo& info) const {
  const Stamp& before = hold.before.value().stamp;
  const Stamp stamp = file.stamp_of(info);
  if (before.known() && !before.same_but_for_mtime(stamp)) return false;
  const Duration step = file.directory.file_system.mtime_step();
  const WallTime earliest_write =
      hold.kind != EventKind::MovedTo && !hold.before.value().has_later_ctime
          ? info.ctime
          : std::max(info.birth, before.mtime < info.ctime ? before.mtime : WallTime{});
  return info.mtime < earliest_write - step || info.mtime > info.ctime + step ||
         !stamp.modified_within(kLongQuiet, context_.wall_time);
}

/// If no event is waiting and only the mtime differs, then that was set by a call of its own, since
/// a write would have ended in a close.
bool PendingFiles::is_news(const FileRef& file, const Hold& hold, const Stamp& stamp) {
  const FileEntry* entry = file.entry();
  return hold.kind || entry == nullptr || !entry->current || !entry->announced ||
         !entry->stamp.same_but_for_mtime(stamp);
}

/// Ends the hold on a finished file.
void PendingFiles::conclude(FileRef& file, const Hold& hold, const sys::FileInfo& info) {
  const Stamp stamp = file.stamp_of(info);
  FileEntry* entry = file.entry();
  const bool was_directory = entry != nullptr && entry->type == FileType::Directory;
  if ((info.type == FileType::Directory) != was_directory) {
    give_up(file, ENOENT);
  } else if (is_news(file, hold, stamp)) {
    Arrival arrival{hold.kind.value_or(EventKind::Existing), hold.verdict};
    arrival.status.update(info);
    release(file, std::move(arrival), info.type, stamp);
  } else {
    drop(file.directory, file.name);
    if (entry->stamp.mtime != stamp.mtime) reporter_.retimed(file.directory, *entry, info);
  }
}

void PendingFiles::give_up(const FileRef& file, int error) {
  drop(file.directory, file.name);
  if (sys::is_absent(error)) {
    // If no event explains its absence, only a scan can tell what has happened.
    rescans_.request(file.directory, Rescan::Failure);
  } else if (error != 0) {
    rescans_.note_unreadable(file.directory, error);
  } else if (file.entry() != nullptr && !file.directory.root.is_file) {
    // A known file that gives way to a FIFO, say, gets no event for its removal.
    rescans_.request_name(file.directory, std::string(file.name), EventKind::Existing);
  }
}

/// A file that is still held after its second poll delays the scan no longer, unless it is in a
/// default wait, or only waits for its mtime to grow old enough to be trusted.
void PendingFiles::on_poll(Instant start) {
  holds_.for_each([&](const Directory& directory, const std::string&, Hold& hold) {
    const Duration young = directory.file_system.mtime_step() + options_.time_between_looks() / 2;
    const bool is_worth_another = hold.verdict.state == Verdict::State::Waiting
                                      ? hold.polled_at >= start
                                      : hold.verdict.state != Verdict::State::Held &&
                                            hold.seen.modified_within(young, context_.wall_time);
    if (directory.polled && !is_worth_another) hold.delays_scan = false;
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

std::optional<std::pair<Obstacle, Instant>> PendingFiles::longest_held() {
  std::optional<std::pair<Obstacle, Instant>> longest;
  holds_.for_each([&](const Directory& directory, const std::string& name, const Hold& hold) {
    if ((longest && longest->second <= hold.since) || !is_old_enough(hold)) return;
    longest = {{directory.path(name), std::string(hold.verdict.reason)}, hold.since};
  });
  return longest;
}

std::optional<Obstacle> PendingFiles::obstacle_in(Directory& directory, bool with_young) const {
  const auto counts = [&](const Hold& hold) { return with_young || is_old_enough(hold); };
  if (std::optional<Obstacle> held = holds_.first_in(directory, counts)) return held;
  const auto left = left_.find(&directory);
  return left == left_.end() ? std::nullopt : std::optional(left->second);
}

bool PendingFiles::has_unfinished() const {
  return holds_.any_of([&](const Hold& hold) { return is_old_enough(hold); });
}

/// A poll may be the first to see what was written before `since`, so it gets two more turns.
bool PendingFiles::awaits_quiet(Instant since) const {
  return holds_.any_of([&](const Hold& hold) {
    const Verdict& verdict = hold.verdict;
    const bool needs_quiet = verdict.state != Verdict::State::Held ||
                             verdict.reason == kYoungerThanSettle || verdict.reason == kJustChanged;
    const Duration lag = hold.polled_at == Instant{} ? 0s : 2 * options_.poll_interval;
    return needs_quiet && hold.quiet_since <= since + lag;
  });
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

/// How long ago a file's ctime is, at least. One in the future counts as now. But --settle would
/// then never let a single scan take the file, so there one that no clock's error explains is old.
Duration PendingFiles::age_of(WallTime time, const Directory& directory) const {
  const WallTime now = context_.wall_time;
  constexpr Duration kLongAgo = std::chrono::years(100);
  if ((options_.settle > 0s && time > now + kClockError) || time < now - kLongAgo) return kLongAgo;
  const Duration rounding = directory.file_system.mtime_step() - FileSystem{}.mtime_step();
  return std::max(now - time - rounding, Duration{});
}

/// One event stands for two: the latest, unless only the earlier one is selected.
EventKind PendingFiles::merged(std::optional<EventKind> earlier, EventKind latest) const {
  return earlier && options_.events.has(*earlier) && !options_.events.has(latest) ? *earlier
                                                                                  : latest;
}

}  // namespace dirwatch
