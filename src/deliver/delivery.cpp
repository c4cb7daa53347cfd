#include "deliver/delivery.h"

#include <algorithm>

#include "deliver/queue/batch_handler.h"
#include "deliver/queue/file_handler.h"
#include "deliver/queue/print_handler.h"

namespace dirwatch {

Delivery::Delivery(const DeliveryOptions& options, DeliveryListener& listener,
                   std::shared_ptr<System> system, std::shared_ptr<sys::Executor> executor,
                   Ledger ledger, uint64_t delivered)
    : shift_{options,
             listener,
             std::move(system),
             std::move(executor),
             Batches(options.batches, listener, ledger.last_batch),
             options.count.value_or(UINT64_MAX) - delivered} {
  if (options.works_per_file()) {
    handler_ = std::make_unique<FileHandler>(shift_);
  } else if (shift_.actions->batch_command) {
    handler_ = std::make_unique<BatchHandler>(shift_);
  } else {
    handler_ = std::make_unique<PrintHandler>(shift_);
  }
}

bool Delivery::has_room() const {
  constexpr size_t kMaxIntake = 8192;
  return intake_.size() < kMaxIntake && handler_->has_room();
}

void Delivery::pass(Receipt&& unreported, Instant now) {
  if (unreported.outcome == Receipt::Outcome::Retimed) unreported.change.kind = EventKind::Restamp;
  take({std::move(unreported.change), true, unreported.former_mtime}, now);
}

/// A stamp that is stored as delivered must cover every write that can share it. So with a state,
/// a fresh file waits until its tick is over.
void Delivery::take(Event&& event, Instant now) {
  shift_.now = now;
  const bool is_fresh = shift_.options.keeps_state() && !event.silent && event.is_added_file() &&
                        event.stamp.modified_within(kStampTick, event.time);
  if (!is_fresh && intake_.empty() && !aborted_ && handler_->has_room()) {
    handler_->take(std::move(event));
  } else {
    intake_.push_back({std::move(event), is_fresh ? now + kStampTick : now});
  }
}

void Delivery::collect(Instant now) {
  shift_.now = now;
  handler_->collect();
  for (; is_ageing() && intake_.front().due <= now; intake_.pop_front()) {
    handler_->take(std::move(intake_.front().event));
  }
  shift_.batches.expire(now);
}

void Delivery::start() {
  if (!aborted_ && !shift_.failure) handler_->start();
}

Instant Delivery::next_step() const {
  const bool may_act = running() || (!aborted_ && !shift_.failure);
  return std::min({shift_.batches.closes_at(), may_act ? handler_->next_step() : kNever,
                   is_ageing() ? intake_.front().due : kNever});
}

void Delivery::abort(Duration grace) {
  aborted_ = true;
  handler_->cancel(grace);
}

void Delivery::close() {
  handler_ = std::make_unique<PrintHandler>(shift_);  // The old one may be holding batches open.
  shift_.batches.close();
}

size_t Delivery::queued() const {
  const auto is_for_user = [](const Arrival& it) { return it.event.is_for_user(); };
  return static_cast<size_t>(std::ranges::count_if(intake_, is_for_user)) + handler_->queued();
}

}  // namespace dirwatch
