#include "deliver/delivery.h"

#include <algorithm>

namespace dirwatch::deliver {

Delivery::Delivery(DeliveryListener& listener, std::shared_ptr<Actions> actions,
                   std::shared_ptr<sys::Executor> executor, const Ledger& ledger,
                   uint64_t delivered)
    : listener_(listener),
      actions_(std::move(actions)),
      executor_(std::move(executor)),
      remaining_(options_.count.value_or(UINT64_MAX) - delivered),
      batches_(options_.batches, std::max(ledger.last_batch, actions_->highest_batch), listener),
      failures_(listener, ledger.failures),
      sets_(options_.sets, actions_->companions, listener, ledger.uses) {
  if (!has_work_) return;
  actions_->output_names.recall(ledger.outputs);
  if (actions_->companions.has_marker()) {
    actions_->companion_users.recall(ledger.failures, listener.recaller());
  }
  for (const Receipt& failure : ledger.failures) {
    if (failure.fate != Receipt::Fate::Stuck) continue;
    // In this failure of an earlier run, only the move was left to do.
    const auto handled =
        std::make_shared<Handled>(Handled{.stamp = failure.change.stamp,
                                          .is_folder = failure.change.type == FileType::Directory,
                                          .outdated_from = failure.time});
    queue_.remember(failure.change.path, now_, [&](PathRecord& it) { it.handled = handled; });
  }
  for (const Guess& guess : ledger.guesses) {
    if (!options_.takes_files() || options_.dry_run) break;
    const bool is_hidden = PrivateName::parse(sys::base_name(guess.kept_at)).has_value();
    is_hidden ? recovery_.add_recorded(guess) : archive_.add_recorded(guess);
  }
  if (options_.restart && !options_.dry_run) {
    restarter_.emplace(options_, actions_->system.new_process, executor_, loop_guard_);
  } else if (is_batched_) {
    formatter_.emplace(options_.records, listener, false);
  }
}

// Taking changes in.

bool Delivery::has_room_beyond_intake() const {
  constexpr uint64_t kMaxReady = 16384;
  return listener_.has_room() &&
         (is_batched_ ? queue_.ready_work() < std::max(options_.batches.largest(), kMaxReady)
                      : queue_.ready_paths() < kMaxReady);
}

/// A stamp that is stored as delivered must cover every write that can share it. So with a state,
/// a fresh file waits until that step of the file system's clock is over.
void Delivery::accept(Entry&& entry, Instant now) {
  now_ = now;
  const Change& change = entry.change;
  const Duration step = change.file_system.mtime_step();
  const bool is_fresh = options_.keeps_state() && entry.is_work() && change.is_added_file() &&
                        change.stamp.modified_within(step, change.time);
  if (!is_fresh && intake_.empty() && may_admit()) return admit(std::move(entry));
  if (entry.is_work()) ++work_in_intake_;
  if (has_work_) taking_in_.insert(change.path);
  const Duration age = std::max<Duration>(change.time - change.stamp.mtime - kStampTick, 0s);
  intake_.emplace_back(std::move(entry), is_fresh ? now + step - age : now);
}

void Delivery::admit(Entry&& entry) {
  if (has_work_)
    return entry.is_scan_end() ? queue_.add_marker() : router_.route(std::move(entry), now_);
  if (count_met() && entry.outcome != Receipt::Outcome::Retimed) return;
  if (entry.is_scan_end()) return listener_.on_scan_end(batches_.open());
  const bool is_record = entry.is_work();
  if (is_record) --remaining_;
  Receipt receipt = std::move(entry).receipt();
  if (!is_record || !options_.batches.enabled()) return issue(std::move(receipt));
  const std::string label = receipt.batch = batches_.join(now_);
  issue(std::move(receipt));
  batches_.leave(label);
}

void Delivery::issue(Receipt&& receipt) {
  if (!options_.dry_run) failures_.note(receipt);
  listener_.on_receipt(std::move(receipt));
}

void Delivery::add_leftover(const Change& found, Instant now) {
  if (options_.takes_files() && !options_.dry_run) recovery_.add_found(found, now);
}

// Control commands.

size_t Delivery::retry(const Target& target, Instant now) {
  if (!has_work_) return 0;
  now_ = now;
  std::set<std::string> running;
  const auto hasten = [&](QueuedPath* path) {
    if (path == nullptr || !path->stored || !path->stored->awaits_retry()) return;
    running.insert(*path->name);
    queue_.wake(*path);
    if (path->state == Queue::State::Running) runs_.front().retry_at = now;
  };
  if (target.path.empty()) std::ranges::for_each(queue_.paths(), hasten);
  hasten(queue_.find(target.path));

  const std::vector<Receipt> failures = failures_.named(target.path);
  for (const Receipt& failure : failures) {
    const bool is_gone =
        failure.place() == target.path && !target.file && kAdded.has(failure.change.kind);
    if (is_gone) {
      failures_.drop(failure.place());
      continue;
    }
    // No record says whether it was finished on a guess. Only one that was renamed away was not.
    Change file = failure.change;
    file.is_guess = failure.moved_to.empty();
    if (failure.moved_to.empty() ? router_.run_again(std::move(file), false, now)
                                 : archive_.bring_back(file, failure.moved_to)) {
      running.insert(failure.place());
    }
  }
  if (!running.empty() || !failures.empty() || !target.is_selected) return running.size();

  const Change& file = target.file.value();
  if (file.path != target.path) return archive_.bring_back(file, target.path) ? 1 : 0;
  // A file that has yet to have its first run is not spared the wait for its companions.
  const QueuedPath* path = queue_.find(file.path);
  if (path != nullptr && path->state == Queue::State::Parked) return 0;
  const bool is_new =
      (path != nullptr && path->state != Queue::State::Idle) || listener_.has_news(file.path);
  return router_.run_again(file, is_new, now) ? 1 : 0;
}

size_t Delivery::forget(const std::string& path) {
  const std::vector<Receipt> failures = failures_.named(path);
  for (const Receipt& failure : failures) {
    failures_.drop(failure.place());
    // A move that has failed is no longer tried by itself.
    queue_.remember(failure.place(), now_, [](PathRecord& it) { it.relapse.reset(); });
  }
  return failures.size();
}

// The run as a whole.

void Delivery::collect(Instant now) {
  now_ = now;
  if (restarter_) restarter_->step(now);
  const bool had_ready_work = queue_.ready_work() > 0;
  runs_.remove_if([&](Run& run) {
    if (run.job) run.job->step(now);
    return run.job && run.job->is_done() && conclude(run);
  });
  chores_.collect(now);
  if (!had_ready_work || queue_.ready_work() == 0) first_arrival_ = now;
  queue_.wake(now);

  for (; !intake_.empty() && intake_.front().second <= now && may_admit(); intake_.pop_front()) {
    Entry& entry = intake_.front().first;
    if (entry.is_work()) --work_in_intake_;
    if (has_work_) taking_in_.extract(entry.change.path);
    admit(std::move(entry));
  }
  if (now >= batches_.closes_at()) batches_.close();
}

Instant Delivery::next_step() const {
  Instant next = std::min(batches_.closes_at(), is_ageing() ? intake_.front().second : kNever);
  if (!has_work_) return next;
  next = std::min({next, starts_at(), queue_.next_due()});
  if (flow_ != Flow::Hold) next = std::min(next, archive_.next_look());
  if (does_chores()) next = std::min(next, chores_.next_step());
  if (restarter_) next = std::min(next, restarter_->next_step());
  for (const Run& run : runs_) {
    if (run.job) next = std::min(next, run.job->next_step());
  }
  return next;
}

void Delivery::abort(Duration grace) {
  is_aborted_ = is_closed_ = true;
  chores_.abort();
  if (restarter_) restarter_->end(now_, grace);
  for (Run& run : runs_) {
    if (run.job) run.job->cancel(now_, grace);
  }
}

void Delivery::close() {
  is_closed_ = true;
  chores_.close();
  batches_.end_all();
}

bool Delivery::running() const {
  return running_jobs() > 0 || chores_.running() || (restarter_ && restarter_->is_ending());
}

bool Delivery::is_idle() const {
  if (!intake_.empty() || (!runs_.empty() && !is_closed_)) return false;
  if ((has_work_ && chores_.busy()) || (restarter_ && restarter_->is_restarting())) return false;
  const bool is_due = is_batched_ ? starts_at() <= now_ : queue_.ready_paths() > 0;
  return count_met() || (!is_due && queue_.delayed() == 0);
}

Counts Delivery::counts() const {
  const size_t queued = work_in_intake_ + queue_.work() - queue_.parked();
  return {queued, queue_.parked(), not_now_.size(), jobs_done_, failed_};
}

std::vector<const Entry*> Delivery::owed() {
  std::vector<const Entry*> entries;
  for (const QueuedPath* path : queue_.paths()) entries.push_back(&path->entries.front());
  for (const auto& [entry, due] : intake_) {
    if (entry.is_work()) entries.push_back(&entry);
  }
  return entries;
}

std::vector<Obstacle> Delivery::waiting(size_t limit) {
  std::vector<const Entry*> entries = owed();
  std::vector<const Entry*> oldest(std::min(limit, entries.size()));
  const auto age = [](const Entry* it) { return std::pair(it->change.waiting_since(), it->turn); };
  std::ranges::partial_sort_copy(entries, oldest, {}, age, age);
  std::vector<Obstacle> waiting;
  for (const Entry* it : oldest) {
    QueuedPath* path = queue_.find(it->change.path);
    const bool has_reason =
        path != nullptr && (path->is_waiting() || path->record().awaits_retry());
    const bool is_running = path != nullptr && path->state == Queue::State::Running;
    const std::string usual = is_running ? "is being worked on" : "waits for its turn";
    waiting.push_back(
        {it->change.path, has_reason ? path->record().reason : usual, it->change.waiting_since()});
  }
  return waiting;
}

}  // namespace dirwatch::deliver
