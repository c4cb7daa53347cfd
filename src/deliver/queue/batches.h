#pragma once

#include <map>

#include "deliver/listener.h"

namespace dirwatch::deliver {

/// Cuts the stream of events into batches, and names them. A batch ends when it has been closed,
/// and each event that has joined it has left.
class Batches {
 public:
  /// Counted labels go on from `last_number`.
  Batches(const BatchOptions& options, uint64_t last_number, DeliveryListener& listener)
      : options_(options), last_number_(last_number), listener_(listener) {}

  /// The label for one more event; empty if there are no batches.
  std::string join(Instant now);
  /// A batch that is closed already, for a caller that does its own cutting. That leaves it once.
  std::string make();
  /// An event that came to nothing gives its place, or the whole batch's label, to the next.
  void leave(const std::string& label, bool came_to_nothing = false);
  void close();
  void end_all();

  const std::string& open() const { return open_; }
  Instant closes_at() const { return closes_at_; }
  uint64_t last_number() const { return last_number_; }

 private:
  struct Counts {
    uint64_t size = 0;
    uint64_t pending = 0;
  };

  std::string next_label();
  void end_if_complete(const std::string& label);

  const BatchOptions& options_;
  uint64_t last_number_;
  DeliveryListener& listener_;
  WallTime last_date_{};
  std::map<std::string, Counts> batches_;
  std::string open_;
  Instant closes_at_ = kNever;
};

}  // namespace dirwatch::deliver
