#include "deliver/records/output.h"

#include <algorithm>

namespace dirwatch {
namespace {

constexpr size_t kMaxReceipts = 8192;

}  // namespace

Output::Output(const DeliveryOptions& options, DeliveryListener& listener,
               std::unique_ptr<Sink> sink)
    : options_(options),
      listener_(listener),
      sink_(std::move(sink)),
      formatter_(options.records, listener, sink_->is_terminal()) {}

void Output::print(const Event& event, const Batch& batch) {
  if (!(event.kind == EventKind::ScanEnd ? options_.prints_markers : options_.prints_records)) {
    return;
  }
  record_.clear();
  formatter_.append(record_, event, label_of(batch));
  const size_t before = sink_->backlog();
  sink_->add(record_, batch);
  printed_ += sink_->backlog() - before;
}

void Output::acknowledge(Event&& event) {
  if (receipts_.empty() && sink_->backlog() == 0) {
    listener_.on_delivered(event);
  } else {
    receipts_.push_back({printed_, std::move(event)});
  }
}

void Output::flush() {
  if (abandoned_) return;
  sink_->flush();
  const uint64_t written = printed_ - sink_->backlog();
  for (; !receipts_.empty() && receipts_.front().after <= written; receipts_.pop_front()) {
    listener_.on_delivered(receipts_.front().event);
  }
}

void Output::abandon() {
  abandoned_ = true;
}

bool Output::has_room() const {
  return !abandoned_ && receipts_.size() < kMaxReceipts && sink_->has_room();
}

size_t Output::unacknowledged() const {
  return static_cast<size_t>(
      std::ranges::count_if(receipts_, [](const Receipt& it) { return !it.event.silent; }));
}

void Output::prepare(sys::Poller& poller) const {
  if (!abandoned_) sink_->prepare(poller);
}

}  // namespace dirwatch
