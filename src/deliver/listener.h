#pragma once

#include "deliver/event.h"
#include "deliver/records/formatter.h"

namespace dirwatch {

/// Delivery's view of the rest of the program.
class DeliveryListener : public PathCounts {
 public:
  /// The event is handled for good. Those for one path come in their order.
  virtual void on_delivered(const Event& event) = 0;
  /// Delivery has moved the file away. Returns whether a removal event will still come for that.
  virtual bool on_moved(const Event& file) = 0;
  /// The file has failed for good, and is still in its place.
  virtual void on_failed(const Event& file) = 0;
  /// Whether the file has been seen to change since its event, and is not yet finished.
  virtual bool is_unfinished(std::string_view path) = 0;
};

}  // namespace dirwatch
