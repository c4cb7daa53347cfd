#include "watch/watcher.h"

namespace dirwatch {

Watcher::Watcher(const WatchOptions& options, std::shared_ptr<Kernel> kernel,
                 WatchListener& listener, std::shared_ptr<OpenFiles> opens)
    : core_(
          {options, std::move(kernel), listener, options.takes_files ? std::move(opens) : nullptr}),
      condition_(Condition::make(core_, scanner_)) {}

void Watcher::step(Instant now, bool has_events) {
  core_.now = now;
  if (core_.is_stopped) return;
  core_.wall_time = core_.kernel->wall_time();
  const bool had_room = has_room();
  if (has_events || core_.queue.has_unread() || now >= core_.queue.resume_at() || may_dispatch()) {
    if (may_read()) core_.queue.read();
    core_.queue.pace();
  }
  timers_due_ = true;
  // A step ends after so many events or findings, so that signals and output get their turn.
  constexpr size_t kBudget = 2048;
  for (size_t spent = 0, done = 1; done > 0 && spent < kBudget; spent += done) done = work();
  core_.queue.rest();
  pass_on_renames();
  if (!in_background() && !wants_scan()) core_.watches.sweep();
  if (is_looking_finally()) advance_final_look();
  check_condition();
  note_readiness(had_room);
}

/// The other half of a rename may come with the next event, or with a scan that is under way.
void Watcher::pass_on_renames() {
  RenameBuffer& renames = core_.reporter.renames;
  if (renames.empty()) return;
  const bool may_come =
      is_busy() ||
      (catching_up_ ? may_dispatch() : !core_.queue.is_drained() || core_.holds.delays_scan());
  if (!may_come || (scan_reported() && renames.is_overdue())) renames.flush();
}

bool Watcher::may_check() const {
  const WatchOptions& options = core_.options;
  return options.until && !is_busy() && core_.reporter.renames.empty() &&
         !(options.scan_only && core_.holds.delays_scan());
}

void Watcher::check_condition() {
  if (may_check()) condition_->step();
  if (final_look_ && final_look_->stage == FinalLook::Checking && !is_deciding()) {
    final_look_->stage = FinalLook::Over;
  }
}

/// Events cannot be trusted to have told all: a PATH may be on a mount where inotify is blind.
void Watcher::begin_final_look() {
  final_look_ = FinalLook{};
  core_.queue.read();
  for (auto& [id, root] : core_.tree.roots()) core_.rescans.locate(root);
}

void Watcher::advance_final_look() {
  const WatchOptions& options = core_.options;
  FinalLook& look = final_look_.value();
  if (look.stage == FinalLook::Scanning && !is_busy() && core_.queue.is_drained() && has_room()) {
    pending_.look_again(core_.now + kFirstLook);
    look = {FinalLook::Waiting, core_.now,
            core_.now + options.longest_wait() + 4 * options.poll_interval};
  }
  const bool is_quiet = look.stage == FinalLook::Waiting && !is_busy() &&
                        core_.queue.is_drained() && !pending_.awaits_quiet(look.scanned_at) &&
                        !pending_.writes.has_unreported(look.scanned_at);
  if (is_quiet || core_.now >= look.deadline) {
    look = {FinalLook::Checking};
    condition_->ask_finally();
  }
}

/// Does the most urgent thing that there is to do. Returns a measure of the work: 0 if there is
/// none, or it has to wait.
size_t Watcher::work() {
  if (scanner_.scanning()) {
    if (!scanner_.continue_scan()) return 0;
    roots_.on_scan_end();
  } else if (roots_.locating()) {
    if (!roots_.finish_locating()) return 0;
  } else if (reconciler_.has_findings()) {
    // While they wait for room, nothing else may change the tables that they point into.
    if (!has_room()) return 0;
    const size_t count = reconciler_.report_findings();
    // Delivery may be moving the files away already, and the events for that come next.
    if (core_.options.until == Until::Ready) check_condition();
    return count;
  } else if (core_.rescans.has_roots()) {
    roots_.locate();
  } else if (core_.rescans.has_scans() && (core_.rescans.is_urgent() || !may_dispatch())) {
    // A directory that left and is back gets a new watch, so the events that it had while it was
    // elsewhere are dropped.
    core_.watches.sweep();
    scanner_.start_scan(core_.rescans.take_scans());
  } else if (std::exchange(timers_due_, false)) {
    run_timers();
  } else if (may_dispatch()) {
    core_.rescans.on_event();
    const size_t count = dispatcher_.dispatch();
    if (catching_up_) catching_up_->events_left -= std::min(count, catching_up_->events_left);
  } else if (needs_last_look()) {
    pending_.look_again(core_.now + kFirstLook);
    catching_up_.value().grace_until = core_.holds.last_look_soon();
  } else {
    return 0;
  }
  return 1;
}

/// These get one turn in each step.
void Watcher::run_timers() {
  constexpr size_t kLooksAtOnce = 256;
  if (has_room()) {
    pending_.look_again(core_.now, kLooksAtOnce);
    pending_.writes.report_due();
  }
  core_.reporter.forget_old_departures();
  roots_.sync();
  scanner_.poll();
}

Instant Watcher::next_step() const {
  if (core_.is_stopped) return kNever;
  const Instant resume_at = core_.queue.resume_at();
  if (in_background()) return resume_at;
  if (reconciler_.has_findings() && !has_room()) {
    // One more step establishes the watches, unless a PATH's first scan is behind the findings.
    return established() || awaits_first_scan() ? resume_at : core_.now;
  }
  if (is_busy() || timers_due_ || may_dispatch() || needs_last_look()) return core_.now;
  if (awaits_events() && core_.queue.has_unread()) return core_.now;
  // A pause is short, and whatever falls due in it is spared a wake-up of its own.
  if (resume_at != kNever) return resume_at;
  return std::min(
      {roots_.next_sync(), scanner_.next_poll(),
       has_room() ? std::min(core_.holds.next_look(), pending_.writes.next_report()) : kNever,
       final_look_ ? final_look_->deadline : kNever,
       may_check() && core_.queue.empty() ? condition_->next_step() : kNever});
}

bool Watcher::awaits_first_scan() const {
  return wants_scan() && std::ranges::any_of(core_.tree.roots(), [](const auto& it) {
           return it.second.presence == Root::Presence::Unlocated ||
                  it.second.presence == Root::Presence::Located;
         });
}

bool Watcher::may_dispatch() const {
  return !core_.queue.empty() && has_room() && (!catching_up_ || catching_up_->events_left > 0);
}

void Watcher::note_readiness(bool had_room) {
  if (scan_reported() || in_background() || condition_->lacks_baseline()) return;
  if (awaits_first_scan()) return;
  // A script that is told of the watches may expect the existing files to be out, so they go first
  // unless the reader is stuck.
  if (!reconciler_.has_findings() || !had_room) readiness_ = Readiness::Established;
  if (reconciler_.has_findings() || core_.holds.delays_scan()) return;
  core_.reporter.renames.flush();
  readiness_ = Readiness::Reported;
  core_.last_activity = core_.now;
}

bool Watcher::awaits_events() const {
  return !core_.is_stopped && core_.queue.resume_at() == kNever && may_read();
}

bool Watcher::catch_up(bool polls) {
  if (core_.is_stopped || catching_up_) return caught_up();
  core_.queue.read();
  catching_up_ = CatchUp{core_.queue.size(), polls ? core_.now : Instant{}};
  if (polls) scanner_.restart_polls(core_.now);
  return false;
}

bool Watcher::caught_up() const {
  return core_.is_stopped || (catching_up_ && catching_up_->grace_until && !is_busy() &&
                              core_.holds.next_look() > *catching_up_->grace_until &&
                              scanner_.polled_up_to() >= catching_up_->polls_needed_up_to);
}

void Watcher::add(const std::string& path, ScanMode mode) {
  Root& root = core_.tree.add(path, mode);
  if (!core_.is_stopped) begin_scanning(root);
}

void Watcher::remove(const std::string& path) {
  sys::ensure(!reconciler_.has_findings(), "no finding points into a PATH that is removed");
  Root& root = core_.tree.at(path);
  roots_.let_go(root);
  core_.watches.sweep();
  core_.tree.remove(root);
}

void Watcher::start(const std::function<ScanMode(const std::string& path)>& mode_for) {
  core_.is_stopped = false;
  timers_due_ = true;
  readiness_ = Readiness::Scanning;
  for (auto& [id, root] : core_.tree.roots()) {
    root.mode = mode_for(root.path);
    begin_scanning(root);
  }
}

void Watcher::begin_scanning(Root& root) {
  core_.rescans.locate(root);
  readiness_ = Readiness::Scanning;
  scanner_.restart_polls();
}

void Watcher::stop() {
  sys::ensure(!in_background() && !reconciler_.has_findings(), "no scan is stopped halfway");
  pending_.on_stop();
  dispatcher_.stop();
  roots_.stop();
  core_.watches.sweep();
  core_.queue.clear();
  scanner_.restart_polls();
  catching_up_.reset();
  final_look_.reset();
  core_.is_stopped = true;
}

Instant Watcher::quiet_at(Instant since, Duration span) const {
  if (core_.is_stopped || !scan_reported() || is_busy() || !core_.queue.empty() ||
      has_unfinished_files()) {
    return kNever;
  }
  const Instant due = std::max(since, core_.last_activity) + span;
  return core_.polls.empty() || scanner_.polled_up_to() >= due ? due : kNever;
}

bool Watcher::sees_trouble() const {
  return core_.mounts.any_lost() || core_.rescans.has_unreadable() ||
         reconciler_.links.has_unreadable() ||
         std::ranges::any_of(core_.tree.roots(), [&](const auto& it) {
           const Root& root = it.second;
           const bool is_awaited = core_.options.until && sys::is_absent(root.location.error);
           return root.presence != Root::Presence::Unlocated && !root.found() && !is_awaited;
         });
}

bool Watcher::has_nothing_left() const {
  return !core_.is_stopped && !is_busy() &&
         std::ranges::all_of(core_.tree.roots(), [](const auto& it) {
           return it.second.presence == Root::Presence::Abandoned;
         });
}

std::vector<std::pair<std::string, std::string>> Watcher::paths() const {
  std::vector<std::pair<std::string, std::string>> paths;
  for (const auto& [id, root] : core_.tree.roots()) {
    paths.emplace_back(root.path, core_.is_stopped ? "stopped" : root.condition());
  }
  return paths;
}

WatchStatistics Watcher::statistics() const {
  return {core_.tree.available(), core_.watches.size(), core_.holds.size(), dispatcher_.overflows(),
          scanner_.scanning() ? std::optional(scanner_.files_listed()) : std::nullopt};
}

size_t Watcher::known_files() {
  size_t count = 0;
  for (auto& [id, root] : core_.tree.roots()) {
    for (Directory* directory : root.top.subtree()) {
      count += static_cast<size_t>(std::ranges::count_if(directory->files, [](const FileEntry& it) {
        return it.standing.is_announced() && it.type != FileType::Directory;
      }));
    }
  }
  return count;
}

}  // namespace dirwatch
