// The part of Delivery that gives the queued changes jobs, and carries out what queue/decision
// makes of the reports. It serves -x, -X and --output-dir, which differ in how many changes share a
// job.

#include "deliver/delivery.h"

#include <algorithm>
#include <map>
#include <utility>

#include "deliver/files/claim.h"
#include "deliver/work/attempt.h"
#include "model/finished.h"
#include "sys/error.h"
#include "sys/log.h"

namespace dirwatch::deliver {
namespace {

using Outcome = Receipt::Outcome;
using Step = Decision::Step;
using Whereabouts = Report::Whereabouts;

/// Files that need no command share a job, and their copies a sync, up to these limits.
constexpr uint64_t kGroupFiles = 256;
constexpr int64_t kGroupBytes = int64_t{8} << 20U;
/// A name that the watcher does not report is looked for once a second, or at this pace.
constexpr Duration kTimePerRecheck = 5ms;

/// Whether the file has failed with its whole batch, and not for a reason of its own.
bool fails_with_batch(const Report& report, const DeliveryOptions& options) {
  using enum Report::Failed::Cause;
  const auto* failed = report.as<Report::Failed>();
  return !options.exec_batch.empty() && failed != nullptr &&
         (failed->cause == Command || failed->cause == NotNow);
}

/// Whether the file has been added again since its running changes were taken.
bool has_later_addition(const QueuedPath& path) {
  return std::ranges::any_of(path.entries, [&](const Entry& it) {
    return it.turn > path.turn && it.is_work() && kAdded.has(it.change.kind);
  });
}

bool is_skipped_as(Report::Skipped::Why why, const Report& report) {
  const auto* skipped = report.as<Report::Skipped>();
  return skipped != nullptr && skipped->why == why;
}

}  // namespace

// Starting jobs.

void Delivery::start() {
  if (!has_work_ || is_aborted_) return;
  if (flow_ != Flow::Hold && archive_.next_look() <= now_) archive_.look();
  if (does_chores()) chores_.start(now_);
  if (restarter_ && (flow_ == Flow::Open || flow_ == Flow::Flush)) restarter_->begin(now_);
  while (starts_at() <= now_) {
    is_closed_ = flow_ == Flow::Close && is_batched_;
    const bool is_new = !is_batched_ || runs_.empty();
    if (is_new) gather(runs_.emplace_back());
    Run& run = runs_.back();
    const bool has_work = prepare(run);
    if (has_work && !restarter_) {
      if (is_batched_ && is_new) loop_guard_.on_start(queue_.ready_work() > 0);
      launch(run);
      continue;
    }
    if (has_work) restarter_->restart(now_, {run.label, run.item->orders.back().file.path});
    conclude(run);
    runs_.pop_back();
  }
  clear_lock_files();
  if (restarter_ && flow_ == Flow::Close) restarter_->end(now_);
  while (queue_.take_marker()) listener_.on_scan_end(batches_.open());
}

uint64_t Delivery::running_jobs() const {
  return std::ranges::count_if(runs_, [](const Run& it) { return it.job.has_value(); });
}

/// A batch closes some time after its first event, or after its last.
void Delivery::note_arrival(const Change& change) {
  // A server is always running, so each change would seem to be its own.
  const bool may_loop = is_batched_ && (!options_.restart || options_.edit_loop.lets_finish);
  if (may_loop && !options_.scan_only) loop_guard_.on_change(change);
  if (queue_.ready_work() == 0) first_arrival_ = now_;
  last_arrival_ = now_;
}

/// The event for a file that is brought back must not run it before its record says so.
Instant Delivery::starts_at() const {
  if (is_closed_ || interrupted_ || failed_batch_ || flow_ == Flow::Hold || !listener_.has_room() ||
      archive_.is_bringing_back()) {
    return kNever;
  }
  if (is_batched_ && !runs_.empty()) {
    const Run& run = runs_.front();
    return run.job ? kNever : flow_ == Flow::Close ? Instant{} : run.retry_at;
  }
  if (queue_.ready_paths() == 0 || capacity() == 0 || runs_.size() >= job_limit_.value())
    return kNever;
  if (flow_ == Flow::Close) {
    const bool is_due = !options_.acts() || (is_batched_ && !restarter_);
    return is_due ? Instant{} : kNever;
  }
  // The changes of a batch that is not full wait for others.
  const bool waits = is_batched_ && flow_ != Flow::Flush && queue_.ready_work() < full_batch();
  const Instant due =
      waits ? options_.batch_closes_at(first_arrival_, last_arrival_) : job_limit_.paused_until();
  // Under --dev, a batch only asks for a run, and the restarter keeps the pause.
  return restarter_ ? due : std::max(due, loop_guard_.paused_until());
}

/// Takes the next changes from the queue.
void Delivery::gather(Run& run) {
  const bool shares = !actions_->command && !options_.stores_each;
  const uint64_t share = (queue_.ready_paths() + job_limit_.value() - 1) / job_limit_.value();
  const uint64_t most = is_batched_ ? full_batch()
                        : shares ? std::min({kGroupFiles, actions_->open_files, share, capacity()})
                                 : 1;
  const uint64_t most_directories =
      std::max<uint64_t>(actions_->open_files / Claims::kDescriptors, 1);
  WorkItem& item = *run.item;
  run.news = sets_.news();
  if (is_batched_) run.label = batches_.make();

  std::unordered_map<QueuedPath*, size_t> indices;
  std::unordered_set<std::string_view> directories;
  for (int64_t bytes = 0; run.sequence.size() < most && bytes < kGroupBytes;) {
    QueuedPath* path = queue_.next();
    if (path == nullptr) break;
    // The claims in each directory cost descriptors.
    if (options_.takes_files()) directories.insert(sys::parent_of(*path->name));
    if (directories.size() > most_directories) break;
    Change& change = queue_.take(*path).change;
    const size_t index = indices.try_emplace(path, run.paths.size()).first->second;
    router_.doubt_rename(change);
    if (index == run.paths.size()) {
      run.paths.push_back(path);
      item.orders.push_back({.file = change, .label = run.label});
    } else if (Change& ordered = item.orders[index].file;
               !change.is_notice() || !ordered.is_added_file()) {
      // A notice must not spare an arrival in the same batch the check that its file is finished.
      ordered = change;
    }
    run.sequence.push_back(index);
    if (actions_->output) bytes += change.stamp.size_or_zero();
    if (!formatter_ || (options_.takes_files() && !formatter_->is_exact(change))) continue;
    formatter_->append(item.text, {.change = change, .batch = run.label});
    item.records.push_back({index, item.text.size()});
  }
  for (QueuedPath* path : run.paths) {
    queue_.start(*path);
    // The files of a batch are tried again together, so each starts with all its retries.
    PathRecord& record = path->record();
    if (is_batched_ && !record.handled) record.tries = {.looks = record.tries.looks};
  }
}

/// Completes the orders for the next attempt. Returns whether any of them needs a job.
bool Delivery::prepare(Run& run) {
  WorkItem& item = *run.item;
  const bool is_retry = !item.reports.empty();
  item.reports.clear();
  item.exit.reset();
  item.leaves_lock_file = false;
  bool has_work = false;
  for (size_t i = 0; i < item.orders.size(); ++i) {
    Order& order = item.orders[i];
    Report& report =
        item.reports.emplace_back(Report{.ending = Report::Cancelled{}, .file = order.file});
    if (run.paths[i] == nullptr) continue;
    const PathRecord& record = run.paths[i]->record();
    instruct(order, record, now_);
    if (!is_batched_) order.label = record.label;
    report.seen = record.seen;
    report.ending = obstacle_to(order, *run.paths[i], is_retry);
    if (!report.as<Report::Open>()) continue;

    item.attempt = record.tries.attempts + 1;
    item.is_last_attempt = record.tries.failures >= options_.retries;
    if (order.label.empty()) order.label = batches_.join(now_);
    if (restarter_) report.ending = Report::Done{};
    has_work = true;
  }
  return has_work;
}

/// What the event loop knows that spares a job. A file is not run while the watcher has news of it,
/// or the event for the version that the job would find would run it a second time.
Report::Ending Delivery::obstacle_to(Order& order, QueuedPath& path, bool is_retry) {
  const Change& file = order.file;
  const auto hold = [&](const std::string& name, std::string reason) {
    using enum Report::Unready::Span;
    const Duration waited =
        path.record().reason == reason ? now_ - path.record().waiting_since : 0s;
    return Report::Unready{listener_.is_coming(name) ? Finite : Long, std::move(reason),
                           std::clamp<Duration>(waited, kFirstLook, 1s)};
  };
  if (formatter_ && options_.takes_files() && !formatter_->is_exact(file)) {
    return Report::Troubled{Report::Troubled::Cause::Setup,
                            "its name cannot be given exactly on the command's stdin; use -0"};
  }
  // A batch can list a file that has come and gone, whose name a new upload may have by now.
  const bool is_unit = kRemoved.has(file.kind)
                           ? path.taken > 1
                           : file.type != FileType::Directory || options_.sets.folders;
  if (file.is_notice()) return {};
  const bool is_outdated = is_retry && has_later_addition(path);
  const auto has_news = [&](const std::string& name) {
    return !order.finished.known() && listener_.has_news(name);
  };
  if (is_unit && (is_outdated || has_news(file.path))) {
    return hold(file.path, "is being written");
  }
  if (!is_unit || kRemoved.has(file.kind) || !options_.sets.enabled()) return {};
  try {
    order.companions = sets_.companions_of(file);
  } catch (const sys::Error& error) {
    return Report::Troubled{Report::Troubled::Cause::Setup, error.what()};
  }
  for (const Companions::Companion& companion : order.companions) {
    const std::string& name = companion.file.path;
    if (!has_news(name)) continue;
    sets_.await(file.path, name, sets_.news());
    return hold(name, "waits for " + name + ", which is unfinished");
  }
  return {};
}

void Delivery::launch(Run& run) {
  const Change& last = run.item->orders.back().file;
  run.item->leaves_lock_file = options_.takes_files() && !options_.dry_run &&
                               !last.file_system.is_remote && queue_.next() != nullptr &&
                               sys::parent_of(*queue_.next()->name) == last.directory();
  const auto work = [item = run.item, actions = actions_](Worker& worker) {
    perform(*item, *actions, worker);
  };
  run.job.emplace(executor_, actions_->system.new_process(), work, options_.exec_timeout,
                  options_.stop);
}

/// Making a directory's lock file anew for each job would be a fifth of what a move costs. So in a
/// backlog each job leaves it for the next, and this removes one for which no further job has come.
void Delivery::clear_lock_files() {
  for (const Change& file : std::exchange(beside_lock_files_, {})) {
    const auto leaves_it_again = [&](const Run& it) {
      return it.job && it.item->leaves_lock_file &&
             it.item->orders.back().file.directory() == file.directory();
    };
    if (std::ranges::any_of(runs_, leaves_it_again)) continue;
    const auto clear = [file](Chores::Tools& tools) {
      try {
        Claims::clear(tools.resolver.source(file).sibling(Claims::kLockFile),
                      file.file_system.share);
      } catch (const sys::Error& error) {
        sys::trace("{}", error.what());  // The next start finds it.
      }
      return Chores::Sequel();
    };
    chores_.add(Chores::Lane::Locks, now_, {file.path, Chores::Need::Final, clear});
  }
}

// Ending jobs.

/// Returns whether the run is over. A batch that is to be tried again is not: it keeps its label,
/// takes in no later file, and no other runs meanwhile.
bool Delivery::conclude(Run& run) {
  run.job.reset();
  const WorkItem& item = *run.item;
  if (item.leaves_lock_file) beside_lock_files_.push_back(item.orders.back().file);
  interrupted_ = interrupted_ || (item.exit && item.exit->interrupted);

  // First each path gets its decision, then each change its receipt, and then the paths go on.
  std::map<size_t, Result> results;  // By order.
  bool has_worked = false;
  for (size_t i = 0; i < run.paths.size(); ++i) {
    if (run.paths[i] == nullptr) continue;
    const Report& report = item.reports[i];
    Result it{*run.paths[i], item.orders[i], report, decide_on(*run.paths[i], report, item.ended)};
    has_worked = has_worked || report.has_run || it.decision.counts;
    results.emplace(i, std::move(it));
  }
  if (has_worked) ++jobs_done_;

  std::vector<const Result*> events;
  for (const size_t i : run.sequence) {
    if (run.paths[i] != nullptr) events.push_back(&results.at(i));
  }
  tell_of_batch(run, events);
  for (const Result* result : events) {
    if (result->decision.step == Step::Finish) issue_receipt(item, *result);
  }

  bool goes_on = false;
  for (const auto& [index, result] : results) {
    const Decision& decision = result.decision;
    if (decision.step == Step::Retry && is_batched_) {
      goes_on = true;
      run.retry_at = decision.due;
      continue;
    }
    if (decision.is_still_failing()) {
      Receipt failure = receipt_for(item, result);
      failure.outcome = Outcome::Failed;
      failures_.note(failure);
    }
    decision.step == Step::Finish ? release(result, run.news) : postpone(result, run.news);
    if (result.report.moves) note_moves(result.report.file, *result.report.moves);
    run.paths[index] = nullptr;
  }
  if (goes_on) return false;
  if (is_batched_ && !restarter_) loop_guard_.on_end(now_);
  batches_.leave(run.label, !has_worked && item.attempt == 1);
  return true;
}

/// Has the path's record take in a report, and then the events that have come during the job.
Decision Delivery::decide_on(QueuedPath& path, const Report& report, WallTime ended) {
  PathRecord& record = path.record();
  const Change& file = report.file;
  const bool may_have_changed = report.has_run && options_.acts() && !file.is_notice() &&
                                report.whereabouts == Whereabouts::InPlace &&
                                !record.finished.known();
  const Moment moment{
      .now = now_,
      .ended = ended,
      .has_news = may_have_changed && (has_later_addition(path) || listener_.has_news(file.path)),
      .is_closed = is_closed_,
      .is_exhausted = job_limit_.is_exhausted(),
      .look_interval =
          std::max<Duration>(1s, static_cast<int64_t>(queue_.parked()) * kTimePerRecheck)};
  Decision decision = decide(record, report, options_, moment);
  if (!decision.warning.empty() && !fails_with_batch(report, options_)) {
    sys::log("failed on {}: {}", file.path, decision.warning);
  }
  if (record.changes.count >= kSuspectRuns && loop_guard_.may_warn()) {
    sys::log_line(loop_warning(file, options_));
  }

  const auto* trouble = report.as<Report::Troubled>();
  if (trouble != nullptr && trouble->cause == Report::Troubled::Cause::Shortage &&
      decision.step == Step::Wait) {
    if (!std::exchange(told_of_shortage_, true)) {
      sys::log("{} has to wait: {}; going on with fewer jobs", file.path, trouble->error);
    }
    job_limit_.note_shortage(running_jobs(), now_);
  } else if (report.has_run) {
    job_limit_.note_success(now_);
  }

  if (decision.supersedes_failure()) {
    sys::ensure(failed_ > 0, "a failure that is tried again has been counted");
    --failed_;
  }
  record.tries.is_not_now ? void(not_now_.insert(file.path)) : void(not_now_.erase(file.path));
  if (report.as<Report::Changed>()) last_arrival_ = now_;
  const bool is_forgotten =
      decision.fate == Receipt::Fate::Taken && file.type != FileType::Directory;
  if (is_forgotten && !listener_.on_moved(file)) record.departure.reset();
  queue_.hear_later_entries(path, now_);
  return decision;
}

/// A batch that fails gets one line. With a state, one that has failed for good calls for a reset.
void Delivery::tell_of_batch(const Run& run, std::vector<const Result*> events) {
  std::erase_if(events,
                [this](const Result* it) { return !fails_with_batch(it->report, options_); });
  if (events.empty()) return;
  const auto count = [&](Whereabouts where) {
    return std::ranges::count(events, where,
                              [](const Result* it) { return it->report.whereabouts; });
  };
  const Decision& decision = events.front()->decision;
  // A label means something only to a user who has asked for batches.
  std::string subject = events.front()->report.file.path;
  if (options_.batches.enabled()) {
    subject = sys::formatted("batch {} of {}", run.label, sys::counted(events.size(), "event"));
  } else if (events.size() > 1) {
    subject += " and " + sys::counted(events.size() - 1, "other event");
  }
  std::string message = sys::formatted("failed on {}: {}", subject, decision.warning);
  const uint64_t moved = count(Whereabouts::Taken);
  if (moved > 0)
    message += "; " + sys::counted(moved, "file") + " moved to " + options_.move_failed;
  const bool is_final =
      decision.step == Step::Finish &&
      events.front()->report.as<Report::Failed>()->cause == Report::Failed::Cause::Command;
  if (is_final && options_.keeps_state() && count(Whereabouts::InPlace) > 0) {
    failed_batch_ = std::move(message);
  } else {
    sys::log_line(message);
  }
}

/// `news` is what Sets had heard when the job began.
void Delivery::postpone(const Result& result, uint64_t news) {
  const auto& [path, order, report, decision] = result;
  if (!is_batched_) {
    const bool has_joined =
        report.has_run || !decision.error.empty() || !path.record().label.empty();
    path.record().label = has_joined ? order.label : "";
    if (!has_joined) batches_.leave(order.label, true);
  }
  const auto* unready = report.as<Report::Unready>();
  const auto* incomplete = report.as<Report::Incomplete>();
  const bool is_long = unready != nullptr && unready->span == Report::Unready::Span::Long;
  if (is_long || incomplete != nullptr) queue_.stop_holding_markers(path);
  if (incomplete == nullptr) return queue_.delay(path, Queue::State::Delayed, decision.due);
  const bool has_come = sets_.await(report.file.path, incomplete->awaited, news);
  queue_.delay(path, has_come ? Queue::State::Delayed : Queue::State::Parked,
               has_come ? now_ : decision.due);
}

/// For the first of a path's running changes. Only the last of them has the file's fate.
void Delivery::issue_receipt(const WorkItem& item, const Result& result) {
  Receipt receipt = receipt_for(item, result);
  Change change = queue_.pop(result.path).change;
  // The report is on the last change, or on the last arrival if only notices have followed that.
  const bool is_ordered = change.is_notice() == result.order.file.is_notice() &&
                          std::ranges::none_of(result.path.entries, [&](const Entry& it) {
                            return it.turn <= result.path.turn && it.is_work() &&
                                   it.change.is_notice() == change.is_notice();
                          });
  if (!is_ordered) {
    receipt.change = std::move(change);
    receipt.fate = Receipt::Fate::Stays;
  }
  // A reset finds the files of a failed batch again, unless they have been moved away.
  const bool is_reset =
      failed_batch_ && fails_with_batch(result.report, options_) && receipt.moved_to.empty();
  if (receipt.outcome == Outcome::Failed && !is_reset) ++failed_;
  if (result.decision.counts) --remaining_;
  issue(std::move(receipt));
}

Receipt Delivery::receipt_for(const WorkItem& item, const Result& result) const {
  const auto& [path, order, report, decision] = result;
  Receipt receipt{.change = report.file, .outcome = decision.outcome, .fate = decision.fate};
  if (decision.outcome == Outcome::Skipped && decision.error.empty()) return receipt;
  // The job may have failed on a later version, which the next start must not take for handled.
  if (decision.fate == Receipt::Fate::Stuck) {
    receipt.change.stamp = path.record().handled->stamp;
  }
  receipt.batch = order.label;
  if (options_.dry_run) {
    if (const auto* done = report.as<Report::Done>()) receipt.plan = done->plan;
    return receipt;
  }
  if (options_.acts()) receipt.attempts = item.attempt;
  receipt.time = actions_->system.files->now();
  receipt.took = item.took;
  receipt.error = decision.error;
  const bool has_exited = item.exit && report.has_run;
  if (has_exited) receipt.exit_status = item.exit->status;
  if (has_exited && !receipt.error.empty()) receipt.stderr_tail = item.exit->stderr_tail;
  if (report.output) receipt.output = std::make_shared<Change>(*report.output);
  if (report.moves) receipt.moved_to = report.moves->moved_to;
  return receipt;
}

/// Ends the work on a path's running changes, and lets the next ones have their turn.
void Delivery::release(const Result& result, uint64_t news) {
  const auto& [path, order, report, decision] = result;
  const Change& file = report.file;
  const auto* done = report.as<Report::Done>();
  if (!is_batched_) {
    batches_.leave(order.label, decision.outcome == Outcome::Skipped && !report.has_run);
    path.record().label.clear();
  }
  const bool is_absent = is_skipped_as(Report::Skipped::Why::Absent, report);
  if (is_absent) failures_.drop(file.path);
  // What is tried again anyway needs no chmod for that, and would have two runs after one.
  if (decision.outcome == Outcome::Failed && decision.fate == Receipt::Fate::Stays &&
      file.is_added_file() && !path.record().relapse) {
    listener_.on_failed(file);
  }
  if (done != nullptr && path.record().changes.count == 0 && !options_.dry_run)
    sets_.note_uses(done->uses, news);
  if (done != nullptr && options_.dry_run && options_.consumes_files()) {
    pruner_.note_gone(file, now_);
    for (const Companions::Companion& it : order.companions) {
      if (it.bond != Companions::Bond::Fixed) pruner_.note_gone(it.file, now_);
    }
  }

  const bool is_last = std::ranges::none_of(path.entries, &Entry::is_work);
  if (options_.sets.folders && file.type == FileType::Directory && kAdded.has(file.kind)) {
    release_members(result, news);
    std::optional<Change> removal = is_last ? sets_.take_removal(file) : std::nullopt;
    if (removal && is_absent) queue_.add({.change = std::move(*removal)}, now_);
  }
  if (decision.fate == Receipt::Fate::Changed && is_last) {
    queue_.add({.change = file, .is_provisional = true}, now_);
  }
  if (!path.has_new_content) path.record().was_missed = false;
  if (!queue_.release(path, now_) && options_.sets.enabled()) sets_.note_user(file, false);
}

/// The state hears of a folder's files only when the folder is done, so that until then each start
/// finds them again.
void Delivery::release_members(const Result& result, uint64_t news) {
  const auto& [path, order, report, decision] = result;
  const bool is_away = report.whereabouts != Whereabouts::InPlace;
  const bool is_settled = is_skipped_as(Report::Skipped::Why::Settled, report);
  const bool is_handled = (report.as<Report::Done>() && decision.outcome == Outcome::Done) ||
                          (is_settled && !failures_.has(report.file.path));
  if (!is_handled && !is_away && (!report.as<Report::Skipped>() || is_settled)) return;
  if (is_away) sets_.take_removal(report.file);
  for (Entry& member : sets_.take_members(report.file.path, news)) {
    const Change& file = member.change;
    const bool is_removal = kRemoved.has(file.kind);
    if (is_away && !is_removal && listener_.on_moved(file))
      expect_removal(file.path, file.stamp, true);
    Receipt receipt = std::move(member).receipt();
    if (is_away) {
      receipt.fate = Receipt::Fate::Taken;
    } else if (!is_handled && !is_removal) {
      receipt.outcome = Outcome::Skipped;
    }
    listener_.on_receipt(std::move(receipt));
  }
}

void Delivery::note_moves(const Change& file, const Moves& moves) {
  for (const Change& hidden : moves.hidden) recovery_.add_own(hidden, now_);
  if (moves.is_taken) pruner_.note_gone(file, now_);
  for (const std::string& companion : moves.companions) sets_.note_gone(companion);
  if (!moves.returned || moves.returned->path == file.path) return;
  // It is back under another name, and may be one that is still being written.
  Change returned = *moves.returned;
  returned.stamp = {};
  router_.run_again(std::move(returned), !moves.was_handled, now_);
}

/// For a removal by dirwatch itself, whose event is no news.
void Delivery::expect_removal(const std::string& path, const Stamp& stamp, bool is_to_come) {
  if (!options_.events.overlaps(kRemoved)) return;
  const auto departure = is_to_come ? std::optional(PathRecord::Departure{stamp}) : std::nullopt;
  queue_.remember(path, now_, [&](PathRecord& it) { it.departure = departure; });
}

}  // namespace dirwatch::deliver
