#include "watch/watcher.h"

#include <algorithm>

namespace dirwatch {
namespace {

/// Events or findings in one step, so that signals and output get their turn.
constexpr size_t kStepBudget = 2048;

std::string_view condition_of(const Root& root) {
  if (!root.surveyed) return "scanning";
  const int error = root.location.error != 0 ? root.location.error : root.top.error;
  if (root.abandoned || sys::is_absent(error)) return "missing";
  if (error != 0) return "unreadable";
  if (!root.in_view || root.top.device == 0) return "scanning";
  return root.top.polled ? "polled" : "watched";
}

}  // namespace

Watcher::Watcher(WatchOptions options, std::shared_ptr<Kernel> kernel, WatchListener& listener)
    : work_(std::move(options), std::move(kernel), listener) {}

void Watcher::step(Instant now, bool has_events) {
  work_.now = now;
  if (stopped_) return;
  work_.reporter.set_time(work_.kernel->wall_time());
  const bool had_room = has_room();
  if (has_events || now >= pacer_.resume_at() || may_dispatch()) {
    pacer_.on_read(now, may_read() ? work_.inbox.pull() : 0);
  }
  bool chores_done = false;
  more_to_do_ = true;
  for (size_t spent = 0; more_to_do_ && spent < kStepBudget;) {
    const size_t done = advance(chores_done);
    more_to_do_ = done > 0;
    spent += done;
  }
  if (!in_background() && !wants_scan()) work_.bindings.sweep();
  note_progress(had_room);
}

/// Does the most urgent thing that can be done, and returns a measure of it: 0 if there is none.
size_t Watcher::advance(bool& chores_done) {
  if (scanner_.scanning()) return scanner_.continue_scan() ? 1 : 0;
  if (surveyor_.running()) {
    events_before_scan_ = 0;  // Until a root is scanned, its watches may be on what it used to be.
    return surveyor_.finish() ? 1 : 0;
  }
  if (has_findings()) return has_room() ? report_findings() : 0;
  if (!work_.to_survey.empty()) {
    surveyor_.start();
  } else if (!work_.to_scan.empty() && (events_before_scan_ == 0 || !may_dispatch())) {
    scanner_.start_scan();
  } else if (!std::exchange(chores_done, true)) {
    do_chores();
  } else if (may_dispatch()) {
    events_before_scan_ = work_.to_scan.empty() ? kStepBudget : events_before_scan_ - 1;
    if (catching_up_) --catching_up_->events_left;
    dispatcher_.dispatch();
  } else if (catching_up_ && !std::exchange(catching_up_->looked, true)) {
    finisher_.look_at_once();
  } else {
    return 0;
  }
  return 1;
}

size_t Watcher::report_findings() {
  constexpr size_t kBunch = 256;
  Findings& departures = work_.departures;
  Findings& findings = departures.empty() ? work_.arrivals : departures;
  size_t count = 0;
  if (departures.empty()) {
    count = finisher_.judge_arrivals();
  } else {
    for (const Findings::Item& item : departures.take(kBunch)) {
      const Findings::Group& group = departures.group_of(item);
      work_.reporter.removed(*group.root, departures.entry_of(item), departures.path_of(item),
                             group.kind);
      ++count;
    }
  }
  if (findings.empty()) findings.clear();
  return count;
}

void Watcher::do_chores() {
  if (has_room()) finisher_.look_again();
  surveyor_.sync();
  scanner_.poll();
}

bool Watcher::may_dispatch() const {
  return !work_.inbox.empty() && has_room() && (!catching_up_ || catching_up_->events_left > 0);
}

void Watcher::note_progress(bool had_room) {
  if (scan_reported_ || in_background() || wants_scan_of_a_root()) return;
  // A script that is told of the watches may expect the existing files to be out, so they go first
  // unless the reader is stuck.
  if (!has_findings() || !had_room) established_ = true;
  if (has_findings() || finisher_.has_doubts()) return;
  scan_reported_ = true;
  work_.last_activity = work_.now;
  for (; markers_owed_ > 0; --markers_owed_) work_.reporter.scan_ended();
}

bool Watcher::wants_scan_of_a_root() const {
  return std::ranges::any_of(work_.roots, [&](const auto& entry) {
    const Root& root = entry.second;
    return !root.surveyed || (root.found() && !root.in_view);
  });
}

Instant Watcher::next_step() const {
  if (stopped_) return kNever;
  if (more_to_do_) return work_.now;
  if (in_background()) return pacer_.resume_at();
  if (has_findings()) return has_room() || !established_ ? work_.now : pacer_.resume_at();
  if (wants_scan() || may_dispatch()) return work_.now;
  return std::min({pacer_.resume_at(), surveyor_.next_sync(), scanner_.next_poll(),
                   has_room() ? work_.holds.next_due() : kNever});
}

bool Watcher::awaits_events() const {
  return !stopped_ && !pacer_.pausing() && may_read();
}

void Watcher::catch_up(bool polls) {
  work_.inbox.pull();
  catching_up_ = CatchUp{work_.inbox.size(), polls ? work_.now : Instant{}};
  if (polls) scanner_.poll_now();
  more_to_do_ = true;
}

bool Watcher::caught_up() const {
  return stopped_ || (catching_up_ && catching_up_->looked && !is_busy() &&
                      scanner_.polled_up_to() >= catching_up_->polls_needed_up_to);
}

void Watcher::add(const std::string& path, ScanMode mode) {
  const uint64_t id = next_root_id_++;
  Root& root = work_.roots.try_emplace(id, id, path, mode).first->second;
  if (!stopped_) request_survey(root);
}

void Watcher::remove(const std::string& path) {
  const auto found = std::ranges::find_if(
      work_.roots, [&](const auto& entry) { return entry.second.path == path; });
  work_.detach_subtree(found->second.top);
  work_.bindings.unbind_anchors(found->second);
  work_.bindings.sweep();
  work_.roots.erase(found);
  surveyor_.find_rivals();
}

void Watcher::start(const std::function<ScanMode(const std::string& path)>& mode_for) {
  stopped_ = established_ = scan_reported_ = false;
  more_to_do_ = true;
  for (auto& [id, root] : work_.roots) {
    root.mode = mode_for(root.path);
    request_survey(root);
  }
}

void Watcher::request_survey(Root& root) {
  work_.to_survey.insert(root.id);
  established_ = scan_reported_ = false;
  scanner_.postpone_poll();
}

void Watcher::stop() {
  // A file that was only waiting to settle stays owed, as an entry that is not current.
  work_.holds.for_each([](Directory& directory, const std::string& name, const Hold& hold) {
    if (!hold.kind || !hold.seen.known()) return;
    FileEntry& entry = directory.files.find_or_add(name);
    entry.stamp = hold.seen;
    entry.current = false;
  });
  for (auto& [id, root] : work_.roots) {
    work_.detach_subtree(root.top);
    work_.bindings.unbind_anchors(root);
    root.surveyed = root.in_view = root.abandoned = false;
  }
  work_.bindings.sweep();
  work_.inbox.pull();
  work_.inbox.clear();
  surveyor_.stop();
  scanner_.postpone_poll();
  pacer_ = {};
  catching_up_.reset();
  stopped_ = true;
}

Instant Watcher::quiet_at(Instant since, Duration span) const {
  if (stopped_ || !scan_reported_ || is_busy() || !work_.inbox.empty() || held_files() > 0) {
    return kNever;
  }
  const Instant due = std::max(since, work_.last_activity) + span;
  return work_.to_poll.empty() || scanner_.polled_up_to() >= due ? due : kNever;
}

bool Watcher::sees_trouble() const {
  const auto is_unreadable = [](const Directory* it) {
    return !sys::is_absent(it->error) && it->error != 0;
  };
  const auto is_lost = [](const auto& it) { return it.second.surveyed && !it.second.found(); };
  return mounts_.any_lost() || std::ranges::any_of(work_.to_retry, is_unreadable) ||
         std::ranges::any_of(work_.roots, is_lost);
}

bool Watcher::has_nothing_left() const {
  return !stopped_ && !is_busy() &&
         std::ranges::all_of(work_.roots, [](const auto& it) { return it.second.abandoned; });
}

/// One for each PATH that has the file's directory in its tree.
std::vector<Directory*> Watcher::directories_of(std::string_view path) {
  std::vector<Directory*> directories;
  for (auto& [id, root] : work_.roots) {
    if (!root.scope || !sys::is_within(path, root.path) || !path.starts_with(root.prefix)) continue;
    const auto [directory, exact] = root.reach(root.below(path));
    if (exact) directories.push_back(directory);
  }
  return directories;
}

bool Watcher::holds(std::string_view path) {
  return held_files() > 0 && std::ranges::any_of(directories_of(path), [&](Directory* directory) {
           const Hold* hold = work_.holds.find(*directory, sys::base_name(path));
           return hold != nullptr && (hold->kind || hold->writing || hold->created);
         });
}

bool Watcher::forget(const Change& file) {
  if (!stopped_ && work_.to_poll.empty()) return false;
  bool forgot = false;
  for (Directory* directory : directories_of(file.path)) {
    FileEntry* entry = directory->files.find(file.name());
    if (directory->wd > 0 || entry == nullptr || !entry->current ||
        !entry->stamp.same_but_for_mtime(file.stamp)) {
      continue;
    }
    // It stays in its table, since findings may point there.
    entry->stamp = {};
    entry->announced = entry->current = false;
    forgot = true;
  }
  return forgot;
}

void Watcher::renew(const Change& file) {
  if (!work_.options.new_only) return;
  for (Directory* directory : directories_of(file.path)) {
    if (FileEntry* entry = directory->files.find(file.name())) entry->announced = false;
  }
}

std::vector<PathStatus> Watcher::paths() const {
  std::vector<PathStatus> paths;
  for (const auto& [id, root] : work_.roots) {
    paths.push_back({root.path, stopped_ ? "stopped" : condition_of(root)});
  }
  return paths;
}

size_t Watcher::available_paths() const {
  return static_cast<size_t>(std::ranges::count_if(work_.roots, [](const auto& entry) {
    const std::string_view condition = condition_of(entry.second);
    return condition == "watched" || condition == "polled";
  }));
}

size_t Watcher::known_files() {
  size_t count = 0;
  for (auto& [id, root] : work_.roots) {
    for (Directory* directory : root.top.subtree()) {
      count += static_cast<size_t>(std::ranges::count_if(directory->files, [](const FileEntry& it) {
        return it.announced && it.type != FileType::Directory;
      }));
    }
  }
  return count;
}

}  // namespace dirwatch
