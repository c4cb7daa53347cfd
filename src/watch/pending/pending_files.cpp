#include "watch/pending/pending_files.h"

#include <unistd.h>

#include "sys/capabilities.h"
#include "sys/log.h"

namespace dirwatch {
namespace {

using sys::Writer;

/// Whether the name no longer leads to the regular file that a listing had.
bool is_gone(const sys::Probe& probe) {
  return probe.info.error != 0 ||
         (probe.writer == Writer::None && probe.info.type != FileType::File);
}

}  // namespace

Hold PendingFiles::note(const FileRef& file, const Sighting& sighting) {
  Directory& directory = file.directory;
  const Instant now = core_.now;
  const Hold* former = file.hold();
  Hold hold = former != nullptr ? *former : Hold{};
  const Verdict& verdict = hold.verdict;
  const std::string_view former_reason = verdict.reason;
  const bool is_companion =
      options_.stat_filter.min_age && core_.reporter.is_companion(directory, file.name);
  advance(hold, sighting,
          {rules_, directory.file_system, directory.polled, is_companion, now, core_.wall_time});
  tell_of_verdict(file, hold);
  // In a polled directory, no event has told of the change.
  if (directory.polled && hold.quiet_since == now && verdict.needs != Needs::Age)
    core_.last_activity = now;

  if (verdict.finished()) {
    core_.holds.erase(directory, file.name);
  } else if (!options_.scan_only || verdict.is_worth_waiting_for() ||
             verdict.needs == Needs::NewLook) {
    if (verdict.reason != former_reason) sys::trace("held {}: it {}", file.path, verdict.reason);
    core_.holds.store(directory, file.name, hold);
  } else {
    // A single scan leaves a file that needs more than some quiet to the next run.
    sys::trace("skipped {}: it {}, and is left for the next run", file.path, verdict.reason);
    if (verdict.needs == Needs::Close) writes.report_open(file);
    if (verdict.needs != Needs::Age && !directory.left) {
      directory.left = std::make_unique<Obstacle>(Obstacle{file.path, std::string(verdict.reason)});
    }
    core_.holds.erase(directory, file.name);
  }
  return hold;
}

void PendingFiles::note_all(const Sighting& sighting) {
  for (const auto& [directory, name] : core_.holds.due(kNever)) note({*directory, name}, sighting);
}

void PendingFiles::tell_of_verdict(const FileRef& file, const Hold& hold) {
  const Verdict& verdict = hold.verdict;
  const FileSystem& file_system = file.directory.file_system;
  const bool had_no_lease = hold.seen.writer == Writer::Unknown;
  if (verdict.is_guess && hold.last_seen == LastSeen::Written && had_no_lease) {
    core_.warn("{} {}; taking it as finished", file.path, verdict.reason);
  }
  // A guess is worth a word only where more privilege would make it unnecessary.
  const bool awaits_guess = verdict.is_worth_waiting_for() && hold.last_seen != LastSeen::Closed;
  if ((verdict.is_guess || awaits_guess) && had_no_lease && hold.seen.stamp.known() &&
      !file.directory.polled && !file_system.is_exported() && options_.may_probe(file_system) &&
      !options_.scan_only && !std::exchange(has_told_of_guess_, true)) {
    core_.listener.on_status(sys::formatted(
        "Cannot take a lease on {}, so when such a file is finished is a guess; to be sure, let "
        "dirwatch read it, and run as its owner{}.",
        file.path, sys::is_in_user_namespace() ? "" : " or with CAP_LEASE"));
  }
  // A single scan prints nothing for cron to mail, but a person should know why it takes so long.
  if (options_.scan_only && verdict.needs == Needs::DefaultWait && verdict.wait > kShortWait &&
      !std::exchange(has_told_of_wait_, true) && ::isatty(STDERR_FILENO) != 0) {
    core_.listener.on_status(sys::formatted(
        "Waiting up to {} seconds to see whether {} is finished; --settle changes that.",
        kLongWait / 1s, file.path));
  }
}

/// Whether a write could be both unseen, in a gap or between polls, and too close in time to the
/// last one to change the stamp.
bool PendingFiles::may_change_unseen(const Directory& directory, const Stamp& stamp) const {
  return (core_.queue.has_gap() || directory.polled) && !options_.takes_unfinished &&
         stamp.modified_within(directory.file_system.mtime_step(), core_.kernel->wall_time());
}

Look PendingFiles::look_of(const FileRef& file, const sys::Probe& probe, const Stamp& stamp) const {
  return {.probe = probe,
          .stamp = stamp,
          .is_opened = core_.opens && core_.opens->is_open(file.path),
          .is_in_doubt = may_change_unseen(file.directory, stamp)};
}

void PendingFiles::retry_if_mended(const FileRef& file, const sys::FileInfo& info) {
  const auto found = core_.tree.failed.find(file.path);
  if (found == core_.tree.failed.end() || info.error != 0 || found->second.access == info.access())
    return;
  const Change failed = std::move(core_.tree.failed.extract(found).mapped());
  FileEntry* entry = file.entry();
  if (entry == nullptr) return;
  core_.warn("running {} again: its mode or owner has changed since it failed", file.path);
  entry->standing.outdate();
  if (file.directory.polled || file.hold() != nullptr) return;
  note(file, sighting::Touched{failed.is_guess ? LastSeen::Placed : LastSeen::Closed, failed.kind});
}

/// All leases are taken first, so that the event queue is read once for the lot.
void PendingFiles::admit(const std::vector<Finding>& findings) {
  std::vector<std::optional<sys::Probe>> probes;
  probes.reserve(findings.size());
  for (const Finding& finding : findings) probes.push_back(probe_of(finding));
  for (size_t i = 0; i < findings.size(); ++i) admit(findings[i], probes[i]);
}

/// Takes a lease on a finding, unless its listing has shown all that there is to know.
std::optional<sys::Probe> PendingFiles::probe_of(const Finding& finding) {
  const auto& [group, entry, name] = finding;
  Directory& directory = *group.directory;
  if (entry.type != FileType::File) return std::nullopt;
  if (group.details && group.details->contains(name)) return group.details->find(name)->second;
  // A file is there a moment before its creator has it open, so a lease proves nothing of a new
  // one that is empty.
  const bool is_proven =
      entry.is_proven && !directory.polled && (entry.stamp.size > 0 || !group.just_arrived);
  const bool may_be_young = entry.is_recent || group.just_arrived;
  if ((is_proven || !may_be_young) && directory.hold(name) == nullptr) return std::nullopt;
  // A remote mount is not touched from the event loop. Its listing has details of all young files.
  // A file with an event waiting is left to that, whatever a lease would say.
  if (directory.file_system.is_remote ||
      (!directory.polled && core_.queue.is_known_to_touch(directory, name))) {
    return sys::Probe{};
  }
  const sys::Probe probe = core_.queue.probe(directory, finding.file().path);
  if (probe.writer == Writer::None && !is_gone(probe)) {
    entry.stamp = Stamp::of(probe.info, directory.file_system);
    if (options_.keeps_status) directory.files.status(entry).update(probe.info);
  }
  return probe;
}

/// Most findings are old, or were proved finished by their listing, and are spared a hold. So is
/// one that --newer will not select.
void PendingFiles::admit(const Finding& finding, const std::optional<sys::Probe>& probe) {
  const auto& [group, entry, name] = finding;
  FileRef file = finding.file();
  Directory& directory = file.directory;
  const StatFilter& filter = options_.stat_filter;
  const WallTime ctime = directory.files.status_of(entry).ctime;
  const bool is_held = file.hold() != nullptr;
  const bool was_there = group.kind == EventKind::Existing && !group.just_arrived;
  if (filter.is_too_early(ctime, group.just_arrived) && !is_held &&
      !core_.reporter.is_companion(directory, name)) {
    return core_.reporter.added(file, entry, {group.kind, {}, core_.now, true});
  }
  const bool is_touched = !directory.polled && core_.queue.touches(directory, name);
  const bool is_young = entry.type != FileType::Directory &&
                        filter.youth(ctime, core_.wall_time) > 0s &&
                        !core_.reporter.is_companion(directory, name);
  if (!probe && !is_young && !is_touched && (directory.polled || !is_held) &&
      !may_change_unseen(directory, entry.stamp)) {
    if (is_held) core_.holds.erase(directory, name);
    const Verdict verdict = judge({.writer = entry.is_proven ? Writer::None : Writer::Unknown,
                                   .age = options_.local_wait(),
                                   .file_system = directory.file_system,
                                   .is_regular = entry.type == FileType::File,
                                   .is_old = !entry.is_proven},
                                  rules_.policy);
    return core_.reporter.added(file, entry, {group.kind, verdict, core_.now, was_there});
  }
  if (core_.opens && directory.wd > 0 && probe && probe->writer == Writer::Unknown && !is_held &&
      !(is_touched && group.just_arrived)) {
    core_.opens->assume_open(directory.wd, name, group.just_arrived);
  }
  Look look = look_of(file, probe.value_or(sys::Probe{.info = {.type = entry.type}}), entry.stamp);
  if (look.probe.info.ctime == WallTime{}) look.probe.info.ctime = ctime;
  look.is_in_doubt = look.is_in_doubt || is_touched || (probe && is_gone(*probe));
  Hold hold = note(file, sighting::Listed{group.kind, group.just_arrived, look});
  hold.was_there = was_there;
  if (hold.verdict.finished()) core_.reporter.added(file, entry, hold);
}

/// As in admit(), all leases come first.
void PendingFiles::look_again(Instant until, size_t limit) {
  const std::vector<Holds::Name> due = core_.holds.due(until, limit);
  std::vector<std::pair<FileRef, sys::Probe>> looks;
  looks.reserve(due.size());
  for (const auto& [directory, name] : due) {
    const FileRef file{*directory, name};
    if (const Instant earliest = earliest_look(file); earliest > core_.now) {
      postpone(file, earliest);
    } else {
      looks.emplace_back(file, core_.queue.probe(*directory, file.path));
    }
  }
  for (auto& [file, probe] : looks) take_look(file, probe);
}

/// No lease is spent on a file whose next event is known to be waiting. In an exported directory, a
/// lease on a file that has just been written would make the NFS server close it, and that close
/// would pass for a local writer's. A link has not been written.
Instant PendingFiles::earliest_look(const FileRef& file) {
  if (options_.takes_unfinished) return core_.now;
  if (core_.queue.is_known_to_touch(file.directory, file.name)) return core_.now + kFirstLook;
  const Hold& hold = *file.hold();
  const Instant closed_at = hold.quiet_since + kServerCloses + kFirstLook;
  if (!file.directory.file_system.is_exported() || !hold.awaits_close() || closed_at <= core_.now)
    return core_.now;
  const bool is_link = hold.last_seen == LastSeen::Created && core_.queue.stat(file).size > 0 &&
                       !core_.queue.touches(file.directory, file.name);
  return is_link ? core_.now : closed_at;
}

void PendingFiles::postpone(const FileRef& file, Instant next_look) {
  Hold hold = *file.hold();
  hold.next_look = next_look;
  core_.holds.store(file.directory, file.name, hold);
}

void PendingFiles::take_look(FileRef& file, const sys::Probe& probe) {
  const sys::FileInfo& info = probe.info;
  // A busy writer always has another event waiting, so its file is taken as the look has found it.
  const bool is_taken = options_.takes_unfinished && info.error == 0;
  const bool has_event = is_taken || file.hold()->kind.has_value();
  const bool is_touched = !is_taken && core_.queue.touches(file.directory, file.name);
  const Look look = look_of(file, probe, file.stamp_of(info));
  if (is_touched || look.is_in_doubt || (core_.queue.has_gap() && !has_event)) {
    return postpone(file, core_.now + kFirstLook);
  }
  if (info.error != 0 || info.type == FileType::Other) return give_up(file, info.error);

  FileEntry* entry = file.entry();
  // If no event is waiting and only the mtime differs, then that was set by a call of its own,
  // since a write would have ended in a close.
  const bool is_news = has_event || entry == nullptr || !entry->standing.is_current() ||
                       !entry->standing.is_announced() ||
                       !entry->stamp.same_but_for_mtime(look.stamp);
  const Hold hold = note(file, sighting::Looked{look, is_news});
  if (!hold.verdict.finished()) return;
  const bool was_directory = entry != nullptr && entry->type == FileType::Directory;
  if ((info.type == FileType::Directory) != was_directory) {
    give_up(file, ENOENT);
  } else if (is_news) {
    core_.reporter.arrived(file, hold, info.type, info);
  } else if (entry->stamp.mtime != info.mtime) {
    core_.reporter.retimed(file, *entry, info);
  }
}

void PendingFiles::give_up(const FileRef& file, int error) {
  core_.holds.erase(file.directory, file.name);
  if (sys::is_absent(error)) {
    // If no event explains its absence, only a scan can tell what has happened.
    core_.rescans.retry(file.directory);
  } else if (error != 0) {
    core_.rescans.note_unreadable(file.directory, error);
  } else if (file.entry() != nullptr) {
    // A known file that gives way to a FIFO, say, gets no event for its removal.
    core_.rescans.scan_name(file.directory, std::string(file.name), EventKind::Existing);
  }
}

void PendingFiles::on_stop() {
  for (const auto& [time, file] : core_.holds.schedule()) {
    if (!file->hold.kind || !file->hold.seen.stamp.known()) continue;
    FileEntry& entry = file->directory->files.find_or_add(file->name);
    entry.stamp = file->hold.seen.stamp;
    entry.standing.outdate();
  }
}

/// A poll may be the first to see what was written before `since`, so it gets two more turns.
bool PendingFiles::awaits_quiet(Instant since) const {
  return std::ranges::any_of(core_.holds.schedule(), [&](const auto& turn) {
    const HeldFile& file = *turn.second;
    const Duration lag = file.directory->polled ? 2 * options_.poll_interval : 0s;
    return file.hold.verdict.needs_only_quiet() && file.hold.quiet_since <= since + lag;
  });
}

}  // namespace dirwatch
