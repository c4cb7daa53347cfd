#include "watch/pending/pending_files.h"

#include <algorithm>

#include "sys/log.h"

namespace dirwatch {
namespace {

using sys::Writer;

/// Whether the name no longer leads to the regular file that a listing had.
bool is_gone(const sys::Probe& probe) {
  return probe.info.error != 0 ||
         (probe.writer == Writer::None && probe.info.type != FileType::File);
}

Obstacle obstacle_of(const Directory& directory, const std::string& name, const Hold& hold) {
  return {directory.path(name), std::string(hold.verdict.reason)};
}

}  // namespace

/// Every sighting comes through here. If the file is finished, its hold ends, and the result is
/// what the reporter has to know.
std::optional<Arrival> PendingFiles::step(const FileRef& file, const Sighting& sighting) {
  Directory& directory = file.directory;
  const Instant now = core_.now;
  const Hold* former = find(directory, file.name);
  const bool is_companion =
      options_.stat_filter.min_age && core_.reporter.is_companion(directory, file.name);
  Hold hold = advance(
      former != nullptr ? *former : Hold{}, sighting,
      {rules_, directory.file_system, directory.polled, is_companion, now, core_.wall_time});
  const Verdict verdict = hold.verdict;
  tell_of_verdict(file, hold, (former != nullptr ? *former : Hold{}).verdict.reason);
  // In a polled directory, no event has told of the change.
  if (directory.polled && hold.quiet_since == now && verdict.needs != Needs::Age) note_activity();

  if (verdict.finished()) {
    if (former != nullptr) drop(directory, file.name);
    return Arrival{.kind = hold.kind.value_or(EventKind::Existing),
                   .verdict = verdict,
                   .held_for = now - hold.since,
                   .waited = std::max(now - hold.waiting_since(), Duration{}),
                   .origin = std::move(hold.origin),
                   .reopenings = hold.reopenings};
  }
  if (options_.scan_only && !verdict.is_worth_waiting_for() && verdict.needs != Needs::NewLook) {
    leave(file, verdict);
  } else {
    holds_.store(directory, file.name, std::move(hold));
  }
  return std::nullopt;
}

void PendingFiles::tell_of_verdict(const FileRef& file, const Hold& hold,
                                   std::string_view former_reason) {
  const Verdict& verdict = hold.verdict;
  const Directory& directory = file.directory;
  const bool had_no_lease = hold.seen.writer == Writer::Unknown;
  if (verdict.is_guess && hold.last_seen == LastSeen::Written && had_no_lease) {
    core_.reporter.warn("{} {}; taking it as finished", file.path, verdict.reason);
  }
  // A guess is worth a word only where more privilege would make it unnecessary.
  const bool awaits_guess = verdict.is_worth_waiting_for() && hold.last_seen != LastSeen::Closed;
  if ((verdict.is_guess || awaits_guess) && had_no_lease && hold.seen.stamp.known() &&
      !directory.polled && !directory.file_system.is_exported() &&
      options_.may_probe(directory.file_system)) {
    core_.reporter.note_guess(file.path);
  }
  if (verdict.needs == Needs::DefaultWait) core_.reporter.note_wait(file.path, verdict.wait);
  const bool is_held = options_.scan_only ? verdict.is_worth_waiting_for() : !verdict.finished();
  if (is_held && verdict.reason != former_reason) {
    sys::trace("held {}: it {}", file.path, verdict.reason);
  }
}

/// A single scan leaves a file that needs more than some quiet to the next run.
void PendingFiles::leave(const FileRef& file, const Verdict& verdict) {
  sys::trace("skipped {}: it {}, and is left for the next run", file.path, verdict.reason);
  if (verdict.needs == Needs::Close) writes_.report_open(file);
  if (verdict.needs != Needs::Age) {
    left_.try_emplace(&file.directory, Obstacle{file.path, std::string(verdict.reason)});
  }
  drop(file.directory, file.name);
}

void PendingFiles::note_all(const Sighting& sighting) {
  holds_.any_of([&](Directory& directory, const std::string& name, const Hold& hold) {
    const Setting setting{rules_,    directory.file_system, directory.polled, false,
                          core_.now, core_.wall_time};
    holds_.store(directory, name, advance(hold, sighting, setting));
    return false;
  });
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

void PendingFiles::arrive(FileRef& file, EventKind kind, LastSeen last_seen,
                          const sys::Probe& probe, const std::optional<Origin>& origin) {
  const sys::FileInfo& info = probe.info;
  const Look look = look_of(file, probe, file.stamp_of(info));
  if (const auto arrival = step(file, sighting::Arrived{kind, last_seen, look, origin})) {
    core_.reporter.arrived(file, *arrival, info.error == 0 ? info.type : FileType::File, info);
  }
}

void PendingFiles::retry_if_mended(const FileRef& file, const sys::FileInfo& info) {
  FileEntry* entry = file.entry();
  const std::optional<Change> failed = core_.failed.take_if_mended(file.path, info);
  if (!failed || entry == nullptr) return;
  core_.reporter.warn("running {} again: its mode or owner has changed since it failed", file.path);
  entry->standing.outdate();
  if (file.directory.polled || find(file.directory, file.name) != nullptr) return;
  note(file, sighting::Mended{failed->kind, failed->is_guess});
}

void PendingFiles::note_look(Directory& directory, const std::string& name,
                             const sys::Probe& probe) {
  listed_looks_[{&directory, name}] = probe;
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

/// Takes a lease on a finding, unless its listing has shown all that there is to know.
PendingFiles::Finding PendingFiles::look_at(const Findings& arrivals, const Findings::Item& item) {
  const Findings::Group& group = arrivals.group_of(item);
  Directory& directory = *group.directory;
  FileEntry& entry = arrivals.entry_of(item);
  Finding finding{{directory, arrivals.name_of(item), arrivals.path_of(item)}, entry, group};
  const FileRef& file = finding.file;
  if (!listed_looks_.empty()) {
    const auto listed = listed_looks_.extract({&directory, std::string(file.name)});
    if (listed && entry.type == FileType::File) finding.probe = listed.mapped();
  }
  const bool is_in_doubt = entry.is_recent && (!entry.is_proven || directory.polled);
  if (finding.probe || entry.type != FileType::File ||
      !(group.just_arrived || is_in_doubt || find(directory, file.name) != nullptr)) {
    return finding;
  }
  // A remote mount is not touched from the event loop. Its listing has details of all young files.
  // A file with an event waiting is left to that, whatever a lease would say.
  const bool is_spared = directory.file_system.is_remote ||
                         (!directory.polled && core_.queue.is_known_to_touch(directory, file.name));
  finding.probe = is_spared ? sys::Probe{} : core_.queue.probe(directory, file.path);
  if (finding.probe->writer == Writer::None && !is_gone(*finding.probe)) {
    entry.stamp = file.stamp_of(finding.probe->info);
    if (options_.keeps_status) directory.files.status(entry).update(finding.probe->info);
  }
  return finding;
}

void PendingFiles::admit(Finding& finding) {
  std::optional<Arrival> arrival = judge_finding(finding);
  if (!arrival) return;
  const Findings::Group& group = finding.group;
  arrival->was_there |= group.kind == EventKind::Existing && !group.just_arrived;
  core_.reporter.added(finding.file.directory, finding.entry, std::move(finding.file.path),
                       *arrival);
}

/// Most findings are old, or were proved finished by their listing, and are spared a hold. So is
/// one that --newer will not select.
std::optional<Arrival> PendingFiles::judge_finding(const Finding& finding) {
  const auto& [file, entry, group, probe] = finding;
  Directory& directory = file.directory;
  const StatFilter& filter = options_.stat_filter;
  const WallTime ctime = directory.files.status_of(entry).ctime;
  const bool is_held = find(directory, file.name) != nullptr;
  if (filter.is_too_early(ctime, group.just_arrived) && !is_held &&
      !core_.reporter.is_companion(directory, file.name)) {
    return Arrival{.kind = group.kind, .was_there = true};
  }
  const bool is_touched = !directory.polled && core_.queue.touches(directory, file.name);
  const bool is_young = entry.type != FileType::Directory &&
                        filter.youth(ctime, core_.wall_time) > 0s &&
                        !core_.reporter.is_companion(directory, file.name);
  if (!probe && !is_young &&
      (directory.polled || !(is_held || is_touched || may_change_unseen(directory, entry.stamp)))) {
    if (is_held) drop(directory, file.name);
    const Evidence evidence{.writer = entry.is_proven ? Writer::None : Writer::Unknown,
                            .age = options_.local_wait(),
                            .file_system = directory.file_system,
                            .is_regular = entry.type == FileType::File,
                            .is_old = !entry.is_proven};
    return Arrival{group.kind, judge(evidence, rules_.policy)};
  }
  if (core_.opens && directory.wd > 0 && probe && probe->writer == Writer::Unknown && !is_held &&
      !is_touched) {
    core_.opens->assume_open(directory.wd, file.name);
  }
  Look look = look_of(file, probe.value_or(sys::Probe{.info = {.type = entry.type}}), entry.stamp);
  if (look.probe.info.ctime == WallTime{}) look.probe.info.ctime = ctime;
  look.is_in_doubt = look.is_in_doubt || is_touched || (probe && is_gone(*probe));
  return step(file, sighting::Listed{group.kind, group.just_arrived, look});
}

void PendingFiles::look_again() {
  constexpr size_t kLooksAtOnce = 256;
  if (holds_.next_look() <= core_.now) look_at(holds_.due(core_.now, kLooksAtOnce));
  writes_.report(holds_);
}

void PendingFiles::look_at_once() {
  look_at(holds_.due(core_.now + kFirstLook, holds_.size()));
}

/// As in admit(), all leases come first.
void PendingFiles::look_at(const std::vector<Holds::Key>& due) {
  std::vector<std::pair<FileRef, sys::Probe>> looks;
  looks.reserve(due.size());
  for (const auto& [directory, name] : due) {
    FileRef file{*directory, name};
    if (defers_look(file)) continue;
    const sys::Probe probe = core_.queue.probe(*directory, file.path);
    looks.emplace_back(std::move(file), probe);
  }
  for (auto& [file, probe] : looks) look_at(std::move(file), probe);
}

/// No lease is spent on a file whose next event is known to be waiting. In an exported directory, a
/// lease on a file that has just been written would make the NFS server close it, and that close
/// would pass for a local writer's. A link has not been written.
bool PendingFiles::defers_look(const FileRef& file) {
  if (options_.takes_unfinished) return false;
  if (core_.queue.is_known_to_touch(file.directory, file.name)) {
    postpone(file, core_.now + kFirstLook);
    return true;
  }
  if (!file.directory.file_system.is_exported()) return false;
  const Hold& hold = *find(file.directory, file.name);
  const Instant due = hold.quiet_since + kServerCloses + kFirstLook;
  if (!hold.awaits_close() || due <= core_.now ||
      (hold.last_seen == LastSeen::Created && core_.queue.stat(file).size > 0 &&
       !core_.queue.touches(file.directory, file.name))) {
    return false;
  }
  postpone(file, due);
  return true;
}

void PendingFiles::postpone(const FileRef& file, Instant next_look) {
  Hold hold = *find(file.directory, file.name);
  hold.next_look = next_look;
  holds_.store(file.directory, file.name, std::move(hold));
}

void PendingFiles::look_at(FileRef file, const sys::Probe& probe) {
  Directory& directory = file.directory;
  const sys::FileInfo& info = probe.info;
  // A busy writer always has another event waiting, so its file is taken as the look has found it.
  const bool is_taken = options_.takes_unfinished && info.error == 0;
  const bool has_event = is_taken || find(directory, file.name)->kind.has_value();
  const bool is_touched = !is_taken && core_.queue.touches(directory, file.name);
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
  const std::optional<Arrival> arrival = step(file, sighting::Looked{look, is_news});
  if (!arrival) return;
  const bool was_directory = entry != nullptr && entry->type == FileType::Directory;
  if ((info.type == FileType::Directory) != was_directory) {
    give_up(file, ENOENT);
  } else if (is_news) {
    core_.reporter.arrived(file, *arrival, info.type, info);
  } else if (entry->stamp.mtime != info.mtime) {
    core_.reporter.retimed(directory, *entry, info);
  }
}

void PendingFiles::give_up(const FileRef& file, int error) {
  drop(file.directory, file.name);
  if (sys::is_absent(error)) {
    // If no event explains its absence, only a scan can tell what has happened.
    core_.rescans.request(file.directory, Rescan::Failure);
  } else if (error != 0) {
    core_.rescans.note_unreadable(file.directory, error);
  } else if (file.entry() != nullptr) {
    // A known file that gives way to a FIFO, say, gets no event for its removal.
    core_.rescans.request_name(file.directory, std::string(file.name), EventKind::Existing);
  }
}

void PendingFiles::drop_all(Directory& directory) {
  holds_.erase_all(directory);
  left_.erase(&directory);
}

void PendingFiles::on_stop() {
  holds_.any_of([](Directory& directory, const std::string& name, const Hold& hold) {
    if (!hold.kind || !hold.seen.stamp.known()) return false;
    FileEntry& entry = directory.files.find_or_add(name);
    entry.stamp = hold.seen.stamp;
    entry.standing.outdate();
    return false;
  });
}

std::vector<std::string> PendingFiles::names_in(Directory& directory) const {
  std::vector<std::string> names;
  holds_.any_in(directory, [&](Directory&, const std::string& name, const Hold&) {
    names.push_back(name);
    return false;
  });
  return names;
}

std::vector<Obstacle> PendingFiles::obstacles(size_t limit) const {
  std::vector<Obstacle> files;
  holds_.any_of([&](Directory& directory, const std::string& name, const Hold& hold) {
    if (files.size() < limit) files.push_back(obstacle_of(directory, name, hold));
    return files.size() == limit;
  });
  std::ranges::sort(files, {}, &Obstacle::subject);
  return files;
}

std::optional<std::pair<Obstacle, Instant>> PendingFiles::longest_held() const {
  std::optional<std::pair<Obstacle, Instant>> longest;
  holds_.any_of([&](Directory& directory, const std::string& name, const Hold& hold) {
    const Instant since = hold.waiting_since();
    if (longest ? since < longest->second : since <= core_.now) {
      longest = {obstacle_of(directory, name, hold), since};
    }
    return false;
  });
  return longest;
}

std::optional<Obstacle> PendingFiles::obstacle_in(Directory& directory, bool with_young) const {
  std::optional<Obstacle> obstacle;
  holds_.any_in(directory, [&](Directory&, const std::string& name, const Hold& hold) {
    if (with_young || hold.of_age_at <= core_.now) obstacle = obstacle_of(directory, name, hold);
    return obstacle.has_value();
  });
  const auto left = left_.find(&directory);
  return obstacle || left == left_.end() ? obstacle : left->second;
}

/// A poll may be the first to see what was written before `since`, so it gets two more turns.
bool PendingFiles::awaits_quiet(Instant since) const {
  return holds_.any_of([&](Directory& directory, const std::string&, const Hold& hold) {
    const Duration lag = directory.polled ? 2 * options_.poll_interval : 0s;
    return hold.verdict.needs_only_quiet() && hold.quiet_since <= since + lag;
  });
}

}  // namespace dirwatch
