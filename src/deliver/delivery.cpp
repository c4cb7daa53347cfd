#include "deliver/delivery.h"

#include <sys/stat.h>

#include <algorithm>

#include "deliver/queue/batch_handler.h"
#include "deliver/queue/file_handler.h"
#include "deliver/queue/print_handler.h"
#include "deliver/records/rolled_sink.h"
#include "deliver/records/stream_sink.h"

namespace dirwatch {
namespace {

constexpr size_t kMaxIntake = 8192;

bool stdout_has_reader() {
  struct stat info {};
  return ::fstat(STDOUT_FILENO, &info) == 0 && (S_ISFIFO(info.st_mode) || S_ISSOCK(info.st_mode));
}

bool means_no_reader(int poll_events) {
  return (poll_events & (POLLERR | POLLHUP)) != 0;
}

}  // namespace

Delivery::Delivery(const DeliveryOptions& options, DeliveryListener& listener,
                   const DeliveryMark& mark)
    : options_(options),
      listener_(listener),
      actions_(std::make_shared<Actions>(options)),
      watches_reader_(options.uses_stdout() && stdout_has_reader()) {
  begin_shift(mark, 0);
}

void Delivery::begin_shift(const DeliveryMark& mark, uint64_t delivered) {
  uint64_t last_batch = mark.last_batch;
  std::unique_ptr<Sink> sink;
  RolledSink::recover(mark.segments);
  if (options_.rolls_output()) {
    auto rolled = std::make_unique<RolledSink>(options_);
    last_batch = std::max(last_batch, rolled->highest_label());
    sink = std::move(rolled);
  } else {
    sink = std::make_unique<StreamSink>(options_.output_file, options_.records.terminator);
  }
  if (actions_->output && options_.batches.enabled()) {
    last_batch =
        std::max(last_batch, highest_label(options_.output_dir, OutputDirectory::kBatchPrefix, ""));
  }
  auto shift =
      std::make_unique<Shift>(Shift{.options = options_,
                                    .listener = listener_,
                                    .actions = actions_,
                                    .wakeup = wakeup_,
                                    .output = Output(options_, listener_, std::move(sink)),
                                    .batches = Batches(options_.batches, last_batch),
                                    .remaining = options_.count.value_or(UINT64_MAX) - delivered,
                                    .failed = shift_ ? shift_->failed : 0});
  if (options_.works_per_file()) {
    handler_ = std::make_unique<FileHandler>(*shift);
  } else if (actions_->batch_command) {
    handler_ = std::make_unique<BatchHandler>(*shift);
  } else {
    handler_ = std::make_unique<PrintHandler>(*shift);
  }
  shift_ = std::move(shift);
  aborted_ = false;
}

void Delivery::restart(const DeliveryMark& mark, uint64_t delivered) {
  intake_.clear();
  shift_->output.sink().release();
  begin_shift(mark, delivered);
}

bool Delivery::has_room() const {
  return intake_.size() < kMaxIntake && handler_->has_room();
}

/// A stamp that is stored as delivered must cover every write that can share it. So with a state,
/// a fresh file waits until its tick is over.
void Delivery::accept(Event&& event, Instant now) {
  shift_->now = now;
  const bool is_fresh = options_.keeps_state() && !event.silent && event.is_added_file() &&
                        event.stamp.modified_within(kStampTick, event.time);
  if (!is_fresh && intake_.empty() && !aborted_ && handler_->has_room()) {
    handler_->take(std::move(event));
  } else {
    intake_.push_back({std::move(event), is_fresh ? now + kStampTick : now});
  }
}

void Delivery::admit() {
  while (!aborted_ && is_ageing() && intake_.front().due <= shift_->now) {
    handler_->take(std::move(intake_.front().event));
    intake_.pop_front();
  }
}

void Delivery::collect(Instant now, const sys::Poller& poller) {
  shift_->now = now;
  if (poller.found(wakeup_->fd()) != 0) wakeup_->clear();
  if (watches_reader_ && means_no_reader(poller.found(STDOUT_FILENO))) reader_gone_ = true;
  if (reader_gone_) abort(Job::kGrace);
  handler_->collect();
  admit();
  shift_->batches.expire(now);
  attempt_output([&] { shift_->output.flush(); });
}

void Delivery::start() {
  if (!aborted_ && !shift_->failure) handler_->start();
  attempt_output([&] { shift_->output.flush(); });
}

void Delivery::attempt_output(const std::function<void()>& action) {
  try {
    action();
  } catch (const sys::Error& error) {
    shift_->output.abandon();
    if (!options_.output_file.empty()) {
      shift_->failure = {Failure::Kind::Write, error.what()};
    } else if (watches_reader_ && means_no_reader(sys::wait_for(STDOUT_FILENO, 0))) {
      reader_gone_ = true;
    } else {
      shift_->failure = {Failure::Kind::Fatal, error.what()};
    }
  }
}

void Delivery::prepare(sys::Poller& poller) const {
  poller.add(wakeup_->fd(), POLLIN);
  if (watches_reader_ && !reader_gone_) poller.add(STDOUT_FILENO, 0);
  shift_->output.prepare(poller);
  poller.wake_at(shift_->batches.closes_at());
  if (running() || (!aborted_ && !shift_->failure)) poller.wake_at(handler_->next_step());
  if (!aborted_ && is_ageing()) poller.wake_at(intake_.front().due);
}

void Delivery::abort(Duration grace) {
  aborted_ = true;
  shift_->flow = Flow::Hold;
  handler_->cancel(grace);
  shift_->output.abandon();
}

void Delivery::reopen_output() {
  if (options_.rolls_output()) shift_->batches.close();
  attempt_output([&] { shift_->output.sink().reopen(); });
}

void Delivery::close() {
  handler_ = std::make_unique<PrintHandler>(*shift_);  // The old one may be holding batches open.
  shift_->batches.close();
}

DeliveryMark Delivery::sync() {
  return {shift_->batches.last_number(), shift_->output.sink().sync()};
}

size_t Delivery::queued() const {
  const auto is_for_user = [](const Arrival& it) { return it.event.is_for_user(); };
  return static_cast<size_t>(std::ranges::count_if(intake_, is_for_user)) + handler_->queued() +
         shift_->output.unacknowledged();
}

}  // namespace dirwatch
