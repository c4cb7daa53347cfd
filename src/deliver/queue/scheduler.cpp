#include "deliver/queue/scheduler.h"

#include <algorithm>
#include <utility>

#include "deliver/work.h"
#include "model/finished.h"
#include "sys/log.h"

namespace dirwatch::deliver {
namespace {

using Outcome = Receipt::Outcome;

constexpr size_t kMaxReady = 16384;
/// Files that need no command share a job, and their copies a sync, up to these limits.
constexpr uint64_t kGroupFiles = 256;
constexpr int64_t kGroupBytes = int64_t{8} << 20U;

}  // namespace

Scheduler::Scheduler(std::shared_ptr<Actions> actions, std::shared_ptr<sys::Executor> executor,
                     DeliveryListener& listener, Batches& batches, const Ledger& ledger,
                     uint64_t& remaining)
    : actions_(std::move(actions)),
      options_(actions_->options),
      executor_(std::move(executor)),
      listener_(listener),
      batches_(batches),
      remaining_(remaining),
      is_batched_(actions_->batch_command.has_value()),
      failures_(listener, ledger.failures) {
  actions_->output_names.recall(ledger.outputs);
  for (const Receipt& receipt : ledger.failures) {
    if (kAdded.has(receipt.change.kind) && !options_.dry_run) housekeeper_.add_failure(receipt);
  }
  if (options_.takes_files() && !options_.dry_run) {
    for (const Guess& guess : ledger.guesses) housekeeper_.add_guess(guess, {}, true);
  }
  if (options_.restart && !options_.dry_run) {
    restarter_.emplace(options_, actions_->system.new_process, executor_);
  } else if (is_batched_) {
    formatter_.emplace(options_.records, listener, false);
  }
}

bool Scheduler::has_room() const {
  return is_batched_ ? queue_.ready_work() < std::max<uint64_t>(largest_batch(), kMaxReady)
                     : queue_.ready_lanes() < kMaxReady;
}

void Scheduler::add(Entry&& entry, Instant now) {
  now_ = now;
  // What comes during a run is muffled when that ends, and it is known what the run has done.
  const Lane* lane = queue_.find(entry.change.path);
  if (lane == nullptr || lane->state != Lane::State::Running) echoes_.muffle(entry, now);
  route(std::move(entry));
}

void Scheduler::route(Entry&& entry) {
  const Change& change = entry.change;
  const bool is_news = entry.is_work() || kRemoved.has(change.kind);
  if (options_.sets.enabled() && change.type != FileType::Directory &&
      actions_->companions.fit(change.name())) {
    if (entry.is_work()) entry.outcome = Outcome::Noted;
    for (const std::string& path : sets_.note_companion(change)) {
      if (Lane* lane = queue_.find(path)) queue_.wake(*lane);
    }
  }
  if (std::optional<Change> folder = sets_.folder_of(change);
      folder && (is_news || sets_.has_members(folder->path))) {
    sets_.add_member(folder->path, std::move(entry));
    if (is_news) enqueue({.change = std::move(*folder), .is_stand_in = true});
    return;
  }
  // An output needs content to be made from.
  if (actions_->output && entry.is_work() && !change.is_added_file())
    entry.outcome = Outcome::Noted;
  enqueue(std::move(entry));
}

void Scheduler::enqueue(Entry&& entry) {
  Change& change = entry.change;
  // A file that has had no event for its arrival has none for its removal.
  if (const Lane* lane = options_.sets.enabled() ? queue_.find(change.path) : nullptr;
      lane != nullptr && entry.is_work() && kRemoved.has(change.kind) && lane->has_new_content &&
      !lane->entries.front().change.was_known &&
      (lane->state != Lane::State::Running || !options_.acts())) {
    entry.outcome = Outcome::Noted;
  }
  if (!entry.is_work()) return queue_.add(std::move(entry));
  if (const Lane* old = queue_.find(change.from);
      old == nullptr || old->state != Lane::State::Running) {
    doubt_rename(change);
  }
  if (options_.sets.enabled() && kAdded.has(change.kind)) sets_.note_user(change);
  failures_.note_arrival(change);

  Lane* lane = queue_.find(change.path);
  if (lane != nullptr && lane->state == Lane::State::Delayed) {
    Progress& progress = lane->progress();
    progress.failures = progress.attempts = 0;
    // It has changed while no command ran, so the command is not what changes it.
    if (progress.reruns >= Reruns::kLoop && !progress.seen.same_version(change.stamp)) {
      progress.reruns = 0;
      progress.earliest = now_;
    }
  } else {
    if (queue_.ready_work() == 0) first_arrival_ = now_;
    last_arrival_ = now_;
  }
  const std::string path = change.path;
  queue_.add(std::move(entry));
  if (lane == nullptr) reruns_.recognise(*queue_.find(path), now_);
}

/// A script that skips renames would never get a file whose old name it has not had.
void Scheduler::doubt_rename(Change& change) {
  if (change.from.empty()) return;
  const Lane* old = queue_.find(change.from);
  if ((old != nullptr && old->has_new_content) || results_.was_missed(change.from, now_) ||
      failures_.contains(change.from)) {
    change.novelty = change.was_known ? Novelty::Changed : Novelty::New;
    change.from.clear();
  }
}

/// For a file that no event may come for.
void Scheduler::add_again(Change file) {
  file.kind = EventKind::Existing;
  file.stamp = {};
  file.time = actions_->system.files->now();
  file.hash.reset();
  if (queue_.find(file.path) == nullptr) route({.change = std::move(file), .is_stand_in = true});
}

void Scheduler::add_leftover(const Change& found, Instant now) {
  if (options_.takes_files() && !options_.dry_run) housekeeper_.add_leftover(found, now);
}

size_t Scheduler::retry(const std::vector<Change>& files, Instant now) {
  now_ = now;
  std::vector<Failures::Retry> chosen = failures_.to_retry(files);
  for (auto& [file, moved_to] : chosen) {
    file.is_guess = true;
    sets_.forget_delivery(file.path);
    if (!moved_to.empty()) {
      housekeeper_.add_restore(file, moved_to, now);
    } else if (kRemoved.has(file.kind)) {
      route({.change = std::move(file)});
    } else if (Lane* lane = queue_.find(file.path)) {
      queue_.wake(*lane);
    } else {
      add_again(std::move(file));
    }
  }
  return chosen.size();
}

void Scheduler::collect(Instant now) {
  now_ = now;
  if (restarter_) restarter_->step(now);
  const bool had_ready_work = queue_.ready_work() > 0;
  runs_.remove_if([&](Active& run) {
    if (!run.job) return false;
    run.job->step(now);
    return run.job->is_done() && conclude(run);
  });
  Housekeeper::Findings found = housekeeper_.collect(now);
  for (Change& file : found.returned) add_again(std::move(file));
  // While the others were being brought back, the first may have had their events, and succeeded.
  for (Change& file : found.restored) {
    if (failures_.contains(file.path)) add_again(std::move(file));
  }
  for (const std::string& path : found.lost) failures_.drop(path);
  if (!had_ready_work || queue_.ready_work() == 0) first_arrival_ = now;
  queue_.wake(now);
}

/// Returns whether the run is over.
bool Scheduler::conclude(Active& run) {
  const std::unique_ptr<Job> job = std::move(run.job);
  const WorkItem& item = *run.item;
  interrupted_ = interrupted_ || (item.exit && item.exit->interrupted);
  if (std::ranges::any_of(item.tasks, &Task::has_changed)) last_arrival_ = now_;
  const auto is_incomplete = [](const Task& it) { return it.result == Task::Result::Incomplete; };
  if (!std::ranges::all_of(item.tasks, is_incomplete)) ++jobs_done_;
  const auto others =
      std::ranges::count_if(runs_, [](const Active& it) { return it.job != nullptr; });
  const bool is_over = results_.conclude(run, {now_, static_cast<uint64_t>(others), is_closed_});
  for (Change& file : results_.take_returned()) add_again(std::move(file));
  return is_over;
}

void Scheduler::start(Flow flow) {
  if (flow != Flow::Hold) housekeeper_.start(now_);
  while (starts_at(flow) <= now_) {
    is_closed_ = flow == Flow::Close && is_batched_;
    if (is_batched_ && !runs_.empty()) {
      launch(runs_.front());
    } else if (!gather(runs_.emplace_back())) {
      runs_.pop_back();
    } else if (restarter_) {
      restarter_->restart(now_, runs_.back().label, runs_.back().item->tasks.back().change.path);
      conclude(runs_.back());
      runs_.pop_back();
    } else {
      launch(runs_.back());
    }
  }
  if (restarter_ && flow == Flow::Close) restarter_->end(now_);
  while (queue_.take_marker()) listener_.on_scan_end(batches_.open());
}

uint64_t Scheduler::largest_batch() const {
  const uint64_t most = options_.shared ? actions_->open_files : BatchOptions::kLargestForCommand;
  return std::min({options_.batches.count.value_or(most), most});
}

Instant Scheduler::starts_at(Flow flow) const {
  if (is_closed_ || interrupted_ || failed_batch() || flow == Flow::Hold || !listener_.has_room()) {
    return kNever;
  }
  if (is_batched_ && !runs_.empty()) {
    const Active& run = runs_.front();
    return run.job ? kNever : flow == Flow::Close ? Instant{} : run.retry_at;
  }
  if (queue_.ready_lanes() == 0 || capacity() == 0 || runs_.size() >= job_limit_.value())
    return kNever;
  if (flow == Flow::Close) {
    const bool is_due = !options_.acts() || (is_batched_ && !restarter_);
    return is_due ? Instant{} : kNever;
  }
  if (!is_batched_ || flow == Flow::Flush || queue_.ready_work() >= full_batch())
    return job_limit_.paused_until();
  const BatchOptions& batches = options_.batches;
  if (batches.duration) return first_arrival_ + *batches.duration;
  return batches.count ? kNever
                       : std::min(last_arrival_ + options_.debounce,
                                  first_arrival_ + options_.longest_batch());
}

/// Takes the next changes from the queue. Returns false if none of them can have a job now.
bool Scheduler::gather(Active& run) {
  const bool shares = !actions_->command && !options_.stores_each;
  const uint64_t share = (queue_.ready_lanes() + job_limit_.value() - 1) / job_limit_.value();
  const uint64_t most = is_batched_ ? full_batch()
                        : shares ? std::min({kGroupFiles, actions_->open_files, share, capacity()})
                                 : 1;
  WorkItem& item = *run.item;
  run.news = sets_.news();
  if (is_batched_) run.label = batches_.make();
  std::unordered_map<Lane*, size_t> places;
  for (int64_t bytes = 0; run.order.size() < most && bytes < kGroupBytes;) {
    const auto [lane, entry] = queue_.take();
    if (lane == nullptr) break;
    const size_t place = places.try_emplace(lane, item.tasks.size()).first->second;
    if (place == item.tasks.size()) {
      run.lanes.push_back(lane);
      item.tasks.push_back({.change{}});
    }
    doubt_rename(entry->change);
    item.tasks[place].change = entry->change;
    run.order.push_back(place);
    if (actions_->output) bytes += entry->change.stamp.size_or_zero();
    if (!formatter_) continue;
    formatter_->append(item.text, {.change = entry->change, .batch = run.label});
    item.records.push_back({place, item.text.size(), entry->change.is_added_file()});
  }

  bool has_work = false;
  for (size_t i = 0; i < item.tasks.size(); ++i) {
    Task& task = item.tasks[i];
    Lane& lane = *run.lanes[i];
    queue_.start(lane);
    if (is_batched_) {
      task.label = run.label;
    } else if (lane.history) {
      task.label = std::exchange(lane.history->label, {});
      item.attempt = lane.history->attempts + 1;
      run.failures = lane.history->failures;
    }
    if (!describe(task, lane)) continue;
    if (task.label.empty()) task.label = batches_.join(now_);
    if (restarter_) task.result = Task::Result::Done;
    task.has_run = restarter_.has_value();
    has_work = true;
  }
  if (!has_work) conclude(run);
  return has_work;
}

/// Tells a task what the event loop knows. Returns false if that already settles its result.
bool Scheduler::describe(Task& task, Lane& lane) {
  const Change& file = task.change;
  if (const Progress* progress = lane.history.get()) {
    task.seen = progress->seen;
    task.quiet = now_ - progress->seen_since;
    task.rerun = progress->rerun;
    task.may_change = !options_.takes_files() || (!actions_->command && !is_batched_) ||
                      progress->rewrites + 1 < Reruns::kLoop;
  }
  const auto hold = [&](std::string reason) {
    task.result = listener_.is_scanning() ? Task::Result::Undecided : Task::Result::Held;
    task.reason = std::move(reason);
    task.wait = std::min<Duration>(doubled(kFirstLook, lane.progress().holds++), 1s);
    return false;
  };
  // A batch can list a file that has come and gone, whose name a new upload may have by now.
  if (kRemoved.has(file.kind)) {
    return lane.taken == 1 || !listener_.is_unfinished(file.path) || hold("is being written");
  }
  failures_.describe(task);
  if (const std::optional<Stamp> folder = sets_.delivered_as(file.path)) task.ignored = folder;
  const bool is_unit = file.type != FileType::Directory || options_.sets.folders;
  if (is_unit && listener_.is_unfinished(file.path)) return hold("is being written");
  if (!is_unit || !options_.sets.enabled()) return true;
  try {
    task.companions = sets_.companions_of(file);
  } catch (const sys::Error& error) {
    task.result = Task::Result::Troubled;
    task.reason = error.what();
    return false;
  }
  for (const Companions::Companion& companion : task.companions) {
    const std::string& path = companion.file.path;
    if (!listener_.is_unfinished(path)) continue;
    sets_.await(file.path, path);
    return hold("waits for " + path + ", which is unfinished");
  }
  return true;
}

void Scheduler::launch(Active& run) {
  run.item->is_last_attempt = run.failures >= options_.retries;
  const auto work = [item = run.item, actions = actions_](Worker& worker) {
    perform(*item, *actions, worker);
  };
  run.job = std::make_unique<Job>(executor_, actions_->system.new_process(), work,
                                  options_.exec_timeout, options_.stop);
}

Instant Scheduler::next_step(Flow flow) const {
  Instant next = std::min(starts_at(flow), queue_.next_due());
  if (flow != Flow::Hold) next = std::min(next, housekeeper_.next_step());
  if (restarter_) next = std::min(next, restarter_->next_step());
  for (const Active& run : runs_) {
    if (run.job) next = std::min(next, run.job->next_step());
  }
  return next;
}

void Scheduler::abort(Duration grace) {
  is_closed_ = true;
  housekeeper_.abort();
  if (restarter_) restarter_->end(now_, grace);
  for (const Active& run : runs_) {
    if (run.job) run.job->cancel(now_, grace);
  }
}

void Scheduler::close() {
  is_closed_ = true;
  housekeeper_.close();
}

bool Scheduler::running() const {
  return std::ranges::any_of(runs_, [](const Active& run) { return run.job != nullptr; }) ||
         housekeeper_.running() || (restarter_ && restarter_->is_ending());
}

bool Scheduler::busy(Flow flow) const {
  const auto is_busy = [&](const Active& run) { return run.job || !is_closed_; };
  if (std::ranges::any_of(runs_, is_busy) || housekeeper_.busy()) return true;
  if (restarter_ && restarter_->is_restarting()) return true;
  if (remaining_ == 0) return false;
  return queue_.delayed() > 0 || (is_batched_ ? starts_at(flow) <= now_ : queue_.ready_lanes() > 0);
}

}  // namespace dirwatch::deliver
