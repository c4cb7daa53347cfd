#include "deliver/delivery.h"

#include <algorithm>

namespace dirwatch::deliver {
namespace {

constexpr size_t kMaxIntake = 8192;

}  // namespace

Delivery::Delivery(DeliveryListener& listener, const std::shared_ptr<Actions>& actions,
                   std::shared_ptr<sys::Executor> executor, const Ledger& ledger,
                   uint64_t delivered)
    : options_(actions->options),
      listener_(listener),
      remaining_(options_.count.value_or(UINT64_MAX) - delivered),
      batches_(options_.batches, std::max(ledger.last_batch, actions->highest_batch()),
               [&listener](const std::string& label) { listener.on_batch_end(label); }),
      failures_(listener, ledger.failures) {
  if (options_.has_work()) {
    scheduler_.emplace(actions, std::move(executor), listener, batches_, failures_, ledger,
                       remaining_);
  }
}

bool Delivery::has_room() const {
  return intake_.size() < kMaxIntake && listener_.has_room() &&
         (!scheduler_ || scheduler_->has_room());
}

bool Delivery::may_admit() const {
  return !is_aborted_ && listener_.has_room() && (!scheduler_ || scheduler_->has_room());
}

/// A stamp that is stored as delivered must cover every write that can share it. So with a state,
/// a fresh file waits until that step of the file system's clock is over.
void Delivery::accept(Change&& change, Instant now) {
  const Duration step = change.file_system.mtime_step();
  const bool is_fresh = options_.keeps_state() && change.is_added_file() &&
                        change.stamp.modified_within(step, change.time);
  // Most changes are only printed, and a storm of those is worth sparing the way through an Entry.
  if (!scheduler_ && !is_fresh && is_way_free()) {
    return print({.change = std::move(change), .outcome = Receipt::Outcome::Done}, now);
  }
  const Duration age = std::max<Duration>(change.time - change.stamp.mtime - kStampTick, 0s);
  take(Entry{.change = std::move(change)}, now, is_fresh ? now + step - age : now);
}

void Delivery::pass(Receipt&& unreported, Instant now) {
  take(Entry{.change = std::move(unreported.change),
             .outcome = unreported.outcome,
             .former_mtime = unreported.former_mtime},
       now, now);
}

void Delivery::take(std::optional<Entry>&& entry, Instant now, Instant due) {
  if (due == now && is_way_free()) {
    admit(std::move(entry), now);
  } else {
    if (entry && entry->is_work()) ++work_in_intake_;
    if (entry && scheduler_) taking_in_.insert(entry->change.path);
    intake_.push_back({std::move(entry), due});
  }
}

void Delivery::admit(std::optional<Entry>&& entry, Instant now) {
  if (scheduler_) {
    entry ? scheduler_->add(std::move(*entry), now) : scheduler_->add_marker();
  } else if (entry) {
    print(std::move(*entry).receipt(), now);
  } else if (!count_met()) {
    listener_.on_scan_end(batches_.open());
  }
}

void Delivery::print(Receipt&& receipt, Instant now) {
  if (count_met() && receipt.outcome != Receipt::Outcome::Retimed) return;
  const bool is_record = receipt.outcome == Receipt::Outcome::Done;
  if (is_record) --remaining_;
  if (!options_.dry_run) failures_.note(receipt);
  if (!is_record || !options_.batches.enabled()) return listener_.on_receipt(std::move(receipt));
  const std::string label = receipt.batch = batches_.join(now);
  listener_.on_receipt(std::move(receipt));
  batches_.leave(label);
}

void Delivery::add_leftover(const Change& found, Instant now) {
  if (scheduler_) scheduler_->add_leftover(found, now);
}

size_t Delivery::retry(const Target& target, Instant now) {
  return scheduler_ ? scheduler_->retry(target, now) : 0;
}

size_t Delivery::forget(const std::string& path) {
  const std::vector<Receipt> failures = failures_.named(path);
  for (const Receipt& failure : failures) {
    failures_.drop(failure.place());
    if (scheduler_) scheduler_->forget(failure.place());
  }
  return failures.size();
}

void Delivery::collect(Instant now) {
  if (scheduler_) scheduler_->collect(now);
  for (; is_ageing() && intake_.front().due <= now; intake_.pop_front()) {
    std::optional<Entry>& entry = intake_.front().entry;
    if (entry && entry->is_work()) --work_in_intake_;
    if (entry && scheduler_) taking_in_.erase(taking_in_.find(entry->change.path));
    admit(std::move(entry), now);
  }
  batches_.expire(now);
}

void Delivery::start() {
  if (scheduler_ && !is_aborted_) scheduler_->start(flow_);
}

Instant Delivery::next_step() const {
  return std::min({batches_.closes_at(), is_ageing() ? intake_.front().due : kNever,
                   scheduler_ ? scheduler_->next_step(flow_) : kNever});
}

void Delivery::abort(Duration grace) {
  is_aborted_ = true;
  if (scheduler_) scheduler_->abort(grace);
}

void Delivery::close() {
  if (scheduler_) scheduler_->close();
  batches_.end_all();
}

std::optional<std::string> Delivery::failed_batch() const {
  return scheduler_ ? scheduler_->failed_batch() : std::nullopt;
}

Counts Delivery::counts() const {
  Counts counts = scheduler_ ? scheduler_->counts() : Counts();
  counts.queued += work_in_intake_;
  return counts;
}

std::vector<Waiting> Delivery::waiting(size_t limit) {
  std::vector<Waiting> waiting = scheduler_ ? scheduler_->waiting(limit) : std::vector<Waiting>();
  for (auto at = intake_.begin(); at != intake_.end() && waiting.size() < limit; ++at) {
    if (at->entry && at->entry->is_work()) {
      waiting.push_back(
          {at->entry->change.path, "waits for its turn", at->entry->change.waiting_since()});
    }
  }
  return waiting;
}

std::optional<WallTime> Delivery::oldest_event() {
  WallTime oldest = scheduler_ ? scheduler_->oldest_event() : WallTime::max();
  for (const Arrival& it : intake_) {
    if (it.entry && it.entry->is_work()) oldest = std::min(oldest, it.entry->change.time);
  }
  return oldest == WallTime::max() ? std::nullopt : std::optional(oldest);
}

std::vector<Waiting> Delivery::lone_companions(size_t limit) const {
  return scheduler_ ? scheduler_->sets().lone_companions(limit) : std::vector<Waiting>();
}

}  // namespace dirwatch::deliver
