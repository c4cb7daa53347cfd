#include "watch/watcher.h"

#include <algorithm>

namespace dirwatch {
namespace {

/// Events or findings in one step, so that signals and output get their turn.
constexpr size_t kStepBudget = 2048;

bool has_unscanned_path(const Tree& tree) {
  return std::ranges::any_of(tree.roots(), [](const auto& it) {
    return it.second.presence == Root::Presence::Unlocated ||
           it.second.presence == Root::Presence::Located;
  });
}

}  // namespace

Watcher::Watcher(const WatchOptions& options, std::shared_ptr<Kernel> kernel,
                 WatchListener& listener, std::shared_ptr<Opener> opener,
                 std::shared_ptr<OpenFiles> opens)
    : context_{options, std::move(kernel), options.takes_files ? std::move(opens) : nullptr},
      listener_(listener),
      condition_(Condition::make({context_, tree_, listener_, reporter_, queue_, pending_, polls_,
                                  scanner_, std::move(opener)})) {
  if (!context_.opens) return;
  // A job may outlast the watcher, and must not keep its inotify instance.
  const std::weak_ptr<Kernel> source = context_.kernel;
  context_.opens->attach(
      [source](OpenFiles::Events& events) {
        if (const auto it = source.lock()) it->read_events(events);
      },
      [source] {
        if (const auto it = source.lock()) it->wake();
      });
}

void Watcher::step(Instant now, bool has_events) {
  context_.now = now;
  if (stopped_) return;
  context_.wall_time = context_.kernel->wall_time();
  const bool had_room = has_room();
  has_events = has_events || (context_.opens && context_.opens->has_events());
  if (has_events || now >= queue_.resume_at() || may_dispatch()) {
    queue_.pace(may_read() ? queue_.read() : 0);
  }
  timers_due_ = true;
  for (size_t spent = 0, done = 1; done > 0 && spent < kStepBudget; spent += done) {
    done = perform(next_action());
  }
  queue_.rest();
  pass_on_renames();
  if (!in_background() && !wants_scan()) watches_.sweep();
  if (is_looking_finally()) advance_final_look();
  check_condition();
  note_readiness(had_room);
}

/// The other half of a rename may come with the next event, or with a scan that is under way.
void Watcher::pass_on_renames() {
  RenameBuffer& renames = reporter_.renames();
  if (renames.empty()) return;
  const bool may_come =
      is_busy() ||
      (catching_up_ ? may_dispatch() : !queue_.is_drained() || pending_.holds().delays_scan());
  if (!may_come || (scan_reported() && renames.is_overdue(context_.wall_time))) renames.flush();
}

bool Watcher::may_check() const {
  const WatchOptions& options = context_.options;
  return options.until && !is_busy() && reporter_.renames().empty() &&
         !(options.scan_only && pending_.holds().delays_scan());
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
  queue_.read();
  for (auto& [id, root] : tree_.roots()) rescans_.request(root.top, Rescan::PathMoved);
}

void Watcher::advance_final_look() {
  const WatchOptions& options = context_.options;
  FinalLook& look = final_look_.value();
  if (look.stage == FinalLook::Scanning && !is_busy() && queue_.is_drained() && has_room()) {
    pending_.look_at_once();
    look = {FinalLook::Waiting, context_.now,
            context_.now + options.longest_wait() + 4 * options.poll_interval};
  }
  const bool is_quiet = look.stage == FinalLook::Waiting && !is_busy() && queue_.is_drained() &&
                        !pending_.awaits_quiet(look.scanned_at) &&
                        !writes_.has_unreported(look.scanned_at);
  if (is_quiet || context_.now >= look.deadline) {
    look = {FinalLook::Checking};
    condition_->ask_finally();
  }
}

Watcher::Action Watcher::next_action() const {
  if (scanner_.scanning()) return Action::ContinueScan;
  if (roots_.locating()) return Action::FinishLocating;
  if (reconciler_.has_findings()) return has_room() ? Action::ReportFindings : Action::AwaitRoom;
  if (rescans_.has_roots()) return Action::Locate;
  if (rescans_.has_scans() && (rescans_.is_urgent() || !may_dispatch())) return Action::StartScan;
  if (timers_due_) return Action::Timers;
  if (may_dispatch()) return Action::Dispatch;
  return catching_up_ && !catching_up_->grace_until ? Action::LastLook : Action::None;
}

/// Returns a measure of the work: 0 if the action has to wait.
size_t Watcher::perform(Action action) {
  switch (action) {
    case Action::ContinueScan:
      if (!scanner_.continue_scan()) return 0;
      roots_.on_scan_end();
      break;
    case Action::FinishLocating: return roots_.finish_locating() ? 1 : 0;
    case Action::ReportFindings: {
      const size_t count = reconciler_.report_findings();
      // Delivery may be moving the files away already, and the events for that come next.
      if (context_.options.until == Until::Ready) check_condition();
      return count;
    }
    case Action::Locate: roots_.locate(); break;
    case Action::StartScan:
      // A directory that left and is back gets a new watch, so the events that it had while it was
      // elsewhere are dropped.
      watches_.sweep();
      scanner_.start_scan(rescans_.take_scans());
      break;
    case Action::Timers:
      timers_due_ = false;
      if (has_room()) {
        pending_.look_again();
        writes_.report(pending_.holds());
      }
      reporter_.forget_old_departures();
      roots_.sync();
      scanner_.poll();
      break;
    case Action::Dispatch:
      rescans_.on_event();
      if (catching_up_) --catching_up_->events_left;
      dispatcher_.dispatch();
      break;
    case Action::LastLook:
      pending_.look_at_once();
      catching_up_.value().grace_until = pending_.holds().last_look_soon();
      break;
    case Action::AwaitRoom:
    case Action::None: return 0;
  }
  return 1;
}

Instant Watcher::next_step() const {
  if (stopped_) return kNever;
  switch (next_action()) {
    case Action::ContinueScan:
    case Action::FinishLocating: return queue_.resume_at();
    case Action::AwaitRoom:
      // One more step establishes the watches, unless a PATH's first scan is behind the findings.
      return established() || (wants_scan() && has_unscanned_path(tree_)) ? queue_.resume_at()
                                                                          : context_.now;
    case Action::None:
      if (awaits_events() && context_.opens && context_.opens->has_events()) return context_.now;
      return std::min(
          {queue_.resume_at(), roots_.next_sync(), scanner_.next_poll(),
           has_room() ? std::min(pending_.holds().next_look(), writes_.next_report()) : kNever,
           final_look_ ? final_look_->deadline : kNever,
           may_check() && queue_.empty() ? condition_->next_step() : kNever});
    default: return context_.now;
  }
}

bool Watcher::may_dispatch() const {
  return !queue_.empty() && has_room() && (!catching_up_ || catching_up_->events_left > 0);
}

void Watcher::note_readiness(bool had_room) {
  if (scan_reported() || in_background() || condition_->lacks_baseline()) return;
  if (wants_scan() && has_unscanned_path(tree_)) return;
  // A script that is told of the watches may expect the existing files to be out, so they go first
  // unless the reader is stuck.
  if (!reconciler_.has_findings() || !had_room) readiness_ = Readiness::Established;
  if (reconciler_.has_findings() || pending_.holds().delays_scan()) return;
  reporter_.renames().flush();
  readiness_ = Readiness::Reported;
  pending_.note_activity();
  for (; markers_due_ > 0; --markers_due_) listener_.on_scan_end();
}

bool Watcher::awaits_events() const {
  return !stopped_ && queue_.resume_at() == kNever && may_read();
}

bool Watcher::catch_up(bool polls) {
  if (stopped_ || catching_up_) return caught_up();
  queue_.read();
  catching_up_ = CatchUp{queue_.size(), polls ? context_.now : Instant{}};
  if (polls) scanner_.restart_polls(context_.now);
  return false;
}

bool Watcher::caught_up() const {
  return stopped_ || (catching_up_ && catching_up_->grace_until && !is_busy() &&
                      pending_.holds().next_look() > *catching_up_->grace_until &&
                      scanner_.polled_up_to() >= catching_up_->polls_needed_up_to);
}

void Watcher::add(const std::string& path, ScanMode mode) {
  Root& root = tree_.add(path, mode);
  if (!stopped_) begin_scanning(root);
}

void Watcher::remove(const std::string& path) {
  sys::ensure(!reconciler_.has_findings(), "no finding points into a PATH that is removed");
  Root& root = tree_.at(path);
  roots_.let_go(root);
  watches_.sweep();
  tree_.remove(root);
}

void Watcher::start(const std::function<ScanMode(const std::string& path)>& mode_for) {
  stopped_ = false;
  timers_due_ = true;
  readiness_ = Readiness::Scanning;
  for (auto& [id, root] : tree_.roots()) {
    root.mode = mode_for(root.path);
    begin_scanning(root);
  }
}

void Watcher::begin_scanning(Root& root) {
  rescans_.request(root.top, Rescan::PathMoved);
  readiness_ = Readiness::Scanning;
  scanner_.restart_polls();
}

void Watcher::stop() {
  sys::ensure(!in_background() && !reconciler_.has_findings(), "no scan is stopped halfway");
  pending_.on_stop();
  dispatcher_.stop();
  roots_.stop();
  watches_.sweep();
  queue_.clear();
  scanner_.restart_polls();
  catching_up_.reset();
  final_look_.reset();
  stopped_ = true;
}

Instant Watcher::quiet_at(Instant since, Duration span) const {
  if (stopped_ || !scan_reported() || is_busy() || !queue_.empty() || has_unfinished_files()) {
    return kNever;
  }
  const Instant due = std::max(since, pending_.last_activity()) + span;
  return polls_.empty() || scanner_.polled_up_to() >= due ? due : kNever;
}

bool Watcher::sees_trouble() const {
  return mounts_.any_lost() || rescans_.has_unreadable() || links_.has_unreadable() ||
         std::ranges::any_of(tree_.roots(), [&](const auto& it) {
           const Root& root = it.second;
           const bool is_awaited = context_.options.until && sys::is_absent(root.location.error);
           return root.presence != Root::Presence::Unlocated && !root.found() && !is_awaited;
         });
}

bool Watcher::has_nothing_left() const {
  return !stopped_ && !is_busy() && std::ranges::all_of(tree_.roots(), [](const auto& it) {
    return it.second.presence == Root::Presence::Abandoned;
  });
}

bool Watcher::holds(std::string_view path) {
  const std::string_view name = sys::base_name(path);
  return held_files() > 0 && std::ranges::any_of(tree_.directories_of(path), [&](Directory* it) {
           if (const Directory* child = it->child(name)) return child->held > 0;
           const Hold* hold = pending_.find(*it, name);
           return hold != nullptr && (hold->kind || hold->awaits_close());
         });
}

bool Watcher::has_news(std::string_view path) {
  if (holds(path) || !reporter_.renames().empty()) return true;
  if (stopped_ || queue_.look([&] { return queue_.is_drained(); })) return false;
  return std::ranges::any_of(tree_.directories_of(path), [&](const Directory* it) {
    return queue_.alters(*it, sys::base_name(path));
  });
}

void Watcher::describe(Change& file) {
  for (std::string_view path = file.path; path != "/"; path = sys::parent_of(path)) {
    for (const Directory* directory : tree_.directories_of(path)) {
      file.file_system = directory->file_system;
      file.may_probe = context_.options.may_probe(file.file_system);
      return;
    }
  }
}

bool Watcher::forget(const Change& file) {
  if (!stopped_ && polls_.empty() && !context_.options.selects_by_novelty()) return false;
  bool forgot = false;
  for (Directory* directory : tree_.directories_of(file.path)) {
    FileEntry* entry = directory->files.find(file.name());
    if (entry == nullptr || !entry->standing.is_current() ||
        !entry->stamp.same_but_for_mtime(file.stamp))
      continue;
    if (directory->wd > 0) {
      entry->standing.spend();  // The event for its removal may yet be lost in a gap.
      continue;
    }
    // It stays in its table, since findings may point there.
    entry->stamp = {};
    entry->standing = {};
    failed_.erase(file.path);
    forgot = true;
  }
  return forgot;
}

void Watcher::renew(const Change& file) {
  for (Directory* directory : tree_.directories_of(file.path)) {
    FileEntry* entry = directory->files.find(file.name());
    if (entry == nullptr) continue;
    if (context_.options.selects_by_novelty()) entry->standing.spend();
    if (!file.access || context_.options.scan_only ||
        !entry->stamp.same_but_for_mtime(file.stamp)) {
      continue;
    }
    entry->standing.fail(file.novelty);
    failed_.add(file);
    // The chmod may have come while the command ran. Its event then found no failed file.
    if (directory->wd > 0) {
      const FileRef failed{*directory, file.name()};
      pending_.retry_if_mended(failed, queue_.stat(failed));
    }
  }
}

std::vector<PathStatus> Watcher::paths() const {
  std::vector<PathStatus> paths;
  for (const auto& [id, root] : tree_.roots()) {
    paths.push_back({root.path, stopped_ ? "stopped" : root.condition()});
  }
  return paths;
}

size_t Watcher::known_files() {
  size_t count = 0;
  for (auto& [id, root] : tree_.roots()) {
    for (Directory* directory : root.top.subtree()) {
      count += static_cast<size_t>(std::ranges::count_if(directory->files, [](const FileEntry& it) {
        return it.standing.is_announced() && it.type != FileType::Directory;
      }));
    }
  }
  return count;
}

}  // namespace dirwatch
