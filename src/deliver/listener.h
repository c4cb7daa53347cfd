#pragma once

#include "model/event.h"

namespace dirwatch {

/// Delivery's view of the rest of the program.
class DeliveryListener {
 public:
  virtual ~DeliveryListener() = default;

  /// The event is handled for good. Those for one path come in their order.
  virtual void on_delivered(const Event& event) = 0;
  /// Whether the file has been seen to change since its event, and is not yet finished.
  virtual bool is_unfinished(std::string_view path) = 0;
  virtual size_t requested_paths() const = 0;
  virtual size_t available_paths() const = 0;
};

}  // namespace dirwatch
