#pragma once

#include <deque>

#include "deliver/records/formatter.h"
#include "deliver/records/sink.h"

namespace dirwatch {

/// The last stage: prints records, and acknowledges each event once every record before it has
/// been written.
class Output {
 public:
  Output(const DeliveryOptions& options, DeliveryListener& listener, std::unique_ptr<Sink> sink);

  /// Prints the record, if the options ask for such records.
  void print(const Event& event, const Batch& batch);
  void acknowledge(Event&& event);
  /// Throws if a write fails.
  void flush();
  /// Gives up on what is not yet written.
  void abandon();

  bool has_room() const;
  bool is_flushed() const { return abandoned_ || sink_->backlog() == 0; }
  /// The events for the user that were to be acknowledged, and are not.
  size_t unacknowledged() const;
  void prepare(sys::Poller& poller) const;
  Sink& sink() const { return *sink_; }

 private:
  struct Receipt {
    uint64_t after;  ///< So many bytes.
    Event event;
  };

  const DeliveryOptions& options_;
  DeliveryListener& listener_;
  std::unique_ptr<Sink> sink_;
  Formatter formatter_;
  std::string record_;
  uint64_t printed_ = 0;
  std::deque<Receipt> receipts_;
  bool abandoned_ = false;
};

}  // namespace dirwatch
