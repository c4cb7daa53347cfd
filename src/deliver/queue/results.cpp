#include "deliver/queue/results.h"

#include <algorithm>
#include <utility>

#include "model/finished.h"
#include "sys/ensure.h"
#include "sys/log.h"

namespace dirwatch::deliver {
namespace {

using Outcome = Receipt::Outcome;
using Result = Task::Result;

constexpr Duration kLongestNotNow = 1min;
/// A single scan cannot wait for ever for a file that keeps changing.
constexpr uint64_t kMaxLooks = 4;
/// A file that changes during so many runs in a row, and never between them, changes itself. For
/// fewer, it may be a producer that sends the next version as soon as one has been read.
constexpr uint64_t kMaxReruns = 30;
constexpr Duration kLongestRerunDelay = 2s;
/// A name that the watcher does not report is looked for once a second, or at this pace.
constexpr Duration kTimePerRecheck = 5ms;

bool has_failed(const Task& task) {
  return task.result == Result::Failed || task.result == Result::NotNow;
}

bool is_taken(const Task& task) {
  return task.moves && task.moves->is_taken;
}

Duration rerun_delay(const Progress& progress) {
  if (progress.reruns < Reruns::kLoop) return 0s;
  return std::min(doubled(100ms, progress.reruns - Reruns::kLoop), kLongestRerunDelay);
}

}  // namespace

bool Results::conclude(Run& run, const Moment& moment) {
  moment_ = moment;
  WorkItem& item = *run.item;
  const bool goes_on = is_batched_ && retries_batch(run);
  if (is_batched_ && !goes_on) fail_batch(run);

  std::vector<std::optional<Outcome>> outcomes(item.tasks.size());
  for (size_t i = 0; i < item.tasks.size(); ++i) {
    Task& task = item.tasks[i];
    if (run.lanes[i] == nullptr || (goes_on && has_failed(task))) continue;
    note_moves(task, *run.lanes[i]);
    outcomes[i] = decide(run, task, *run.lanes[i]);
    if (!outcomes[i]) run.lanes[i] = nullptr;
  }
  for (const size_t i : run.order) {
    if (!outcomes[i]) continue;
    Task& task = item.tasks[i];
    Receipt receipt = receipt_for(run, task, *outcomes[i]);
    Change change = queue_.pop(*run.lanes[i]).change;
    if (run.lanes[i]->taken > 0) {
      receipt.source = Receipt::Source::Stays;
      receipt.change = std::move(change);
    } else if (task.result == Result::Done && !is_taken(task) && task.is_fresh) {
      receipt.change.stamp = change.stamp;  // A write in that step of the clock would go unnoticed.
    } else if (task.has_changed()) {
      receipt.change.stamp.mtime += 1ns;  // What is there now is owed, even with the same stamp.
    }
    if (*outcomes[i] != Outcome::Skipped) --remaining_;
    failures_.issue(std::move(receipt), task.is_given_up);
  }
  for (size_t i = 0; i < item.tasks.size(); ++i) {
    if (outcomes[i])
      release(run, item.tasks[i], *std::exchange(run.lanes[i], nullptr), *outcomes[i]);
  }
  if (!goes_on) {
    const bool has_run = std::ranges::any_of(item.tasks, [](const Task& it) {
      return it.has_run || it.result == Result::Done || it.result == Result::Unmoved;
    });
    batches_.leave(run.label, !has_run && item.attempt == 1);
    return true;
  }
  for (size_t i = 0; i < item.tasks.size(); ++i) {
    Task& task = item.tasks[i];
    task.result = run.lanes[i] != nullptr ? Result::Open : Result::Gone;
    task.has_run = task.is_given_up = false;
    task.rerun = {};
  }
  ++item.attempt;
  item.exit.reset();
  return false;
}

/// A batch is tried again with the same label and no later file, and no other runs meanwhile.
bool Results::retries_batch(Run& run) {
  const auto failed = std::ranges::find_if(run.item->tasks, has_failed);
  if (failed == run.item->tasks.end() || moment_.is_closed) return false;
  const bool is_not_now = failed->result == Result::NotNow;
  if (is_not_now ? options_.scan_only : run.item->is_last_attempt) return false;
  if (std::ranges::any_of(run.item->tasks, is_taken)) return false;
  const Duration delay = retry_delay(*failed, is_not_now ? run.item->attempt - 1 : run.failures++);
  sys::log("failed on batch {} of {}: {}; trying again in {:g}s", run.label,
           sys::counted(run.order.size(), "event"), failed->reason, in_seconds(delay));
  run.retry_at = now_ + delay;
  return true;
}

/// A reset finds the files of a failed batch again, unless they have all been moved away.
void Results::fail_batch(const Run& run) {
  const std::vector<Task>& tasks = run.item->tasks;
  const auto by_command = [](const Task& it) { return has_failed(it) && !it.is_given_up; };
  const auto failed = std::ranges::find_if(tasks, by_command);
  if (failed == tasks.end()) return;
  const auto count = static_cast<uint64_t>(
      std::ranges::count_if(run.order, [&](size_t i) { return by_command(tasks[i]); }));
  const auto moved = static_cast<uint64_t>(
      std::ranges::count_if(tasks, [&](const Task& it) { return by_command(it) && is_taken(it); }));
  const bool some_stay = std::ranges::any_of(
      tasks, [&](const Task& it) { return by_command(it) && !is_taken(it) && !it.is_consumed; });
  std::string message = sys::formatted("failed on batch {} of {}: {}", run.label,
                                       sys::counted(count, "event"), failed->reason);
  if (moved > 0) {
    message +=
        sys::formatted("; {} moved to {}", sys::counted(moved, "file"), options_.move_failed);
  }
  if (options_.keeps_state() && some_stay && failed->result == Result::Failed) {
    failed_batch_ = std::move(message);
  } else {
    sys::log_line(message);
  }
}

/// Tells the others what the job has done to the file's name, so that the events for it are no
/// news.
void Results::note_moves(const Task& task, Lane& lane) {
  if (task.moves) {
    housekeeper_.add_moves(task.change, *task.moves, now_);
    const std::optional<Change>& returned = task.moves->returned;
    if (returned && returned->path == task.change.path) {
      echoes_.expect_return(*returned, now_);
    } else if (returned) {
      returned_.push_back(*returned);
    }
  }
  if (options_.dry_run && options_.consumes_files() && task.result == Result::Done) {
    housekeeper_.add_planned(task.change, now_);
    for (const Companions::Companion& it : task.companions) {
      if (it.moves) housekeeper_.add_planned(it.file, now_);
    }
  }
  if (is_taken(task) && task.change.type != FileType::Directory &&
      listener_.on_moved(task.change)) {
    echoes_.expect_removal(task.change);
  } else if (task.is_consumed && options_.forgets_consumed) {
    listener_.on_moved(task.change);
  }
  // A job can be ahead of the watcher: it has found a later version, or has a file that was brought
  // back from --move-failed. If that stays, its event must not run it again.
  const bool is_event_to_come = lane.entries.front().is_stand_in
                                    ? failures_.was_moved(task.change.path)
                                    : task.is_ahead && !task.is_fresh && !is_batched_;
  if (is_event_to_come && task.result == Result::Done && !is_taken(task) &&
      task.change.is_added_file()) {
    echoes_.expect_arrival(task.change, now_);
  }
  queue_.revise(lane, [&](Entry& entry) { echoes_.muffle(entry, now_); });
}

/// Returns the outcome of the task's changes, or has their lane come up again.
std::optional<Outcome> Results::decide(Run& run, Task& task, Lane& lane) {
  if (task.result != Result::Shortage && task.has_run) job_limit_.note_success(now_);
  switch (task.result) {
    case Result::Open: sys::ensure(false, "a job leaves each task with a result"); break;
    case Result::Done: return Outcome::Done;
    case Result::Gone: sys::trace("skipping {}: it {}", task.change.path, task.reason); break;
    case Result::Failed:
    case Result::Troubled:
    case Result::Unmoved:
    case Result::NotNow: return on_failure(run, task, lane);
    case Result::Rewritten:
    case Result::Replaced: return on_change(run, task, lane);
    case Result::Shortage: return on_shortage(run, task, lane);
    case Result::Cancelled: postpone(task, lane, Lane::State::Delayed, now_, now_); return {};
    case Result::Incomplete: park(run, task, lane); return {};
    case Result::Unfinished:
    case Result::Held:
      if (options_.scan_only &&
          (task.result == Result::Held || ++lane.progress().looks > kMaxLooks)) {
        sys::trace("leaving {} for the next run: it {}", task.change.path, task.reason);
        break;
      }
      if (task.result == Result::Held) queue_.stop_holding_markers(lane);
      [[fallthrough]];
    case Result::Undecided:
      // Each look at a folder reads all of it, so its events do not bring the next one forward.
      postpone(task, lane, Lane::State::Delayed, now_ + task.wait,
               now_ + (task.change.type == FileType::Directory ? task.wait : kFirstLook));
      return {};
  }
  return Outcome::Skipped;
}

std::optional<Outcome> Results::on_failure(Run& run, Task& task, Lane& lane) {
  Progress& progress = lane.progress();
  const bool is_not_now = task.result == Result::NotNow;
  const bool is_hopeless = task.is_given_up;
  const bool is_batchs = is_batched_ && has_failed(task) && !is_hopeless;
  const bool has_tries = is_not_now ? !options_.scan_only : progress.failures < options_.retries;
  if (has_tries && !is_batchs && !is_hopeless && !is_taken(task) && !moment_.is_closed) {
    const Duration delay = retry_delay(task, is_not_now ? progress.attempts : progress.failures++);
    if (task.result == Result::Unmoved) {
      failures_.issue(receipt_for(run, task, Outcome::Failed));
    } else {
      ++progress.attempts;
    }
    sys::log("failed on {}: {}; trying again in {:g}s", task.change.path, task.reason,
             in_seconds(delay));
    task.reason = sys::formatted("is to be tried again, after: {}", task.reason);
    postpone(task, lane, Lane::State::Delayed, now_ + delay, now_);
    return {};
  }
  if (!is_batchs) {
    sys::log("failed on {}: {}{}", task.change.path, task.reason,
             is_not_now && options_.scan_only ? "; it is left for the next run" : "");
  }
  if (!is_batchs || !failed_batch_ || is_taken(task)) failed_ += lane.taken;
  if (!is_taken(task) && task.change.is_added_file()) listener_.on_failed(task.change);
  return Outcome::Failed;
}

std::optional<Outcome> Results::on_change(Run& run, Task& task, Lane& lane) {
  Progress& progress = lane.progress();
  const bool is_rewritten = task.result == Result::Rewritten;
  const uint64_t runs = progress.reruns + 1;
  if (runs >= (options_.scan_only ? Reruns::kLoop : kMaxReruns)) {
    if (options_.scan_only && !options_.takes_files()) return Outcome::Skipped;
    task.give_up(Result::Troubled, runs);
    return on_failure(run, task, lane);
  }
  progress.rewrites = is_rewritten ? progress.rewrites + 1 : 0;
  reruns_.count(task.change, progress, progress.reruns,
                is_rewritten ? "it changed during its command" : "another file has taken its name");
  // A batch that has succeeded counts as delivered, and the file joins a later one.
  const std::optional<sys::Exit>& exit = run.item->exit;
  if (is_batched_ && task.has_run && exit && exit->problem.empty()) return Outcome::Done;
  progress.failures = progress.attempts = 0;
  const Instant due = now_ + rerun_delay(progress);
  task.reason = "has changed during its command";
  postpone(task, lane, Lane::State::Delayed, due, due);
  return {};
}

std::optional<Outcome> Results::on_shortage(Run& run, Task& task, Lane& lane) {
  if (options_.scan_only && job_limit_.is_exhausted()) {
    task.result = task.handled ? Result::Unmoved : Result::Troubled;
    return on_failure(run, task, lane);
  }
  if (!std::exchange(told_of_shortage_, true)) {
    sys::log("{} has to wait: {}; going on with fewer jobs", task.change.path, task.reason);
  }
  job_limit_.note_shortage(moment_.other_jobs, now_);
  if (task.handled) {
    task.result = Result::Unmoved;
    failures_.issue(receipt_for(run, task, Outcome::Failed));
  }
  postpone(task, lane, Lane::State::Delayed, now_, now_);
  return {};
}

/// The watcher reports a finished companion beside its file. Other names have to be looked for.
void Results::park(const Run& run, const Task& task, Lane& lane) {
  const Change& file = task.change;
  queue_.stop_holding_markers(lane);
  sets_.await(file.path, task.awaited);
  if (sets_.has_news(task.awaited, run.news)) {
    return postpone(task, lane, Lane::State::Delayed, now_, now_);
  }
  const auto is_awaited = [&](const auto& it) { return it.file.path == task.awaited; };
  const bool is_in_view =
      sys::parent_of(task.awaited) == file.directory() || sys::is_within(task.awaited, file.path);
  const bool is_reported =
      is_in_view && !file.is_root && std::ranges::any_of(task.companions, is_awaited);
  const Duration interval =
      std::max<Duration>(1s, static_cast<int64_t>(queue_.parked()) * kTimePerRecheck);
  postpone(task, lane, Lane::State::Parked,
           is_reported || options_.scan_only ? kNever : now_ + interval, now_);
}

void Results::postpone(const Task& task, Lane& lane, Lane::State state, Instant due,
                       Instant earliest) {
  Progress& progress = lane.progress();
  if (progress.reason != task.reason && !task.reason.empty()) {
    sys::trace("{} {}", task.change.path, task.reason);
  }
  progress.reason = task.reason;
  progress.earliest = earliest;
  if (!std::exchange(progress.seen, task.seen).same_version(task.seen)) progress.seen_since = now_;
  if (task.has_run && !task.has_changed()) {
    progress.rerun = {};
  }
  if (!is_batched_ && (task.has_run || task.result == Result::Unmoved)) {
    progress.label = task.label;
  } else if (!is_batched_) {
    batches_.leave(task.label, true);
  }
  if (queue_.delay(lane, state, due)) progress.failures = progress.attempts = 0;
}

Receipt Results::receipt_for(const Run& run, Task& task, Outcome outcome) {
  Receipt receipt{.change = task.change, .outcome = outcome};
  if (outcome == Outcome::Skipped) return receipt;
  const WorkItem& item = *run.item;
  receipt.batch = task.label;
  if (options_.dry_run) {
    if (outcome == Outcome::Done) receipt.plan = task.reason;
    return receipt;
  }
  if (options_.acts()) receipt.attempts = item.attempt;
  receipt.took = item.took;
  if (item.exit && task.has_run) receipt.exit_status = item.exit->status;
  if (outcome == Outcome::Failed) receipt.error = task.reason;
  if (task.output) receipt.output = *task.output;
  if (task.moves) receipt.moved_to = task.moves->moved_to;
  if (is_taken(task) ||
      (task.is_consumed && options_.forgets_consumed && outcome == Outcome::Done)) {
    receipt.source = Receipt::Source::Taken;
  } else if (task.result == Result::Unmoved && task.handled) {
    receipt.source = Receipt::Source::Stuck;
  }
  return receipt;
}

/// Ends the work on a lane's running changes, and lets the next ones have their turn.
void Results::release(const Run& run, const Task& task, Lane& lane, Outcome outcome) {
  const Change& file = task.change;
  if (task.is_absent) failures_.drop_if_unmoved(file.path);
  if (!is_batched_) batches_.leave(task.label, outcome == Outcome::Skipped && !task.has_run);
  if (task.result == Result::Gone && lane.has_new_content) missed_.put(file.path, true, now_);
  if (options_.sets.folders && file.type == FileType::Directory && kAdded.has(file.kind)) {
    release_members(run, task);
    const bool is_last = std::ranges::none_of(lane.entries, &Entry::is_work);
    if (auto removal = is_last ? sets_.take_removal(file) : std::nullopt;
        removal && task.is_absent) {
      queue_.add({.change = std::move(*removal)});
    }
  }
  const bool stays = task.has_run && !is_taken(task) && !task.is_consumed && options_.acts();
  const bool has_changed = outcome == Outcome::Done && task.result != Result::Done;
  const Progress progress = lane.history ? *lane.history : Progress{};
  if (stays && !has_changed && !task.is_given_up && !options_.scan_only && !options_.restart) {
    reruns_.note_end(file.path, progress.reruns, run.item->ended, run.item->took, now_);
  }
  if (has_changed && std::ranges::none_of(lane.entries, &Entry::is_work)) {
    queue_.add({.change = file, .is_stand_in = true});
  }
  if (!queue_.release(lane, file.path)) {
    if (options_.sets.enabled()) sets_.drop_user(file);
  } else if (has_changed) {
    lane.progress() = {
        .reruns = progress.reruns, .rewrites = progress.rewrites, .rerun = progress.rerun};
  } else {
    reruns_.recognise(lane, now_);
  }
}

/// The state hears of a folder's files only when the folder is done, so that until then it is owed.
void Results::release_members(const Run& run, const Task& task) {
  const std::string& path = task.change.path;
  const bool is_away = is_taken(task) || task.is_consumed;
  if (task.result == Result::Done && !is_away) {
    sets_.note_delivered(task.change);
  } else if (task.result != Result::Gone || !task.is_unchanged) {
    sets_.forget_delivery(path);
  }
  if (task.result != Result::Done && task.result != Result::Gone && !is_away) return;
  if (task.is_unchanged && failures_.contains(path)) return;
  const bool is_handled = task.result == Result::Done || task.is_unchanged;
  for (Entry& member : sets_.take_members(path, run.news)) {
    const bool is_removal = kRemoved.has(member.change.kind);
    if (is_away && !is_removal && listener_.on_moved(member.change)) {
      echoes_.expect_removal(member.change);
    }
    Receipt receipt = std::move(member).receipt();
    if (is_away) {
      receipt.source = Receipt::Source::Taken;
    } else if (!is_handled && !is_removal) {
      receipt.outcome = Outcome::Skipped;
    }
    listener_.on_receipt(std::move(receipt));
  }
}

Duration Results::retry_delay(const Task& task, uint64_t earlier) const {
  const Duration delay = doubled(options_.retry_delay, earlier);
  return task.result == Result::NotNow ? std::min(delay, kLongestNotNow) : delay;
}

}  // namespace dirwatch::deliver
