#pragma once

#include <memory>

#include "deliver/listener.h"

#include "deliver/options.h"

namespace dirwatch {

/// A batch, by its label; null when there are no batches. It is complete once nobody holds it:
/// it has been closed, and the work on each of its events is over.
using Batch = std::shared_ptr<const std::string>;

inline std::string_view label_of(const Batch& batch) {
  return batch ? *batch : std::string_view();
}

/// Cuts the stream of events into batches, and names them.
class Batches {
 public:
  /// Counted labels go on from `last_number`.
  Batches(const BatchOptions& options, DeliveryListener& listener, uint64_t last_number)
      : options_(options), listener_(listener), last_number_(last_number) {}

  /// The batch that one more event belongs to.
  Batch join(Instant now);
  /// A new batch, for a caller that does its own cutting.
  Batch make();
  /// Closes the open batch if its time is up.
  void expire(Instant now);
  void close();

  const Batch& open() const { return open_; }
  Instant closes_at() const { return closes_at_; }
  uint64_t last_number() const { return last_number_; }

 private:
  const BatchOptions& options_;
  DeliveryListener& listener_;
  uint64_t last_number_;
  WallTime last_date_{};
  Batch open_;
  uint64_t size_ = 0;
  Instant closes_at_ = kNever;
};

/// The highest counted label among the names in `directory`, or 0.
uint64_t highest_label(const std::string& directory, std::string_view prefix,
                       std::string_view suffix);

}  // namespace dirwatch
