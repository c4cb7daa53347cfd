#pragma once

#include <map>
#include <utility>

#include "deliver/listener.h"
#include "sys/calendar.h"
#include "sys/text.h"

namespace dirwatch::deliver {

/// Cuts the stream of events into batches, and names them. A batch ends when it has been closed,
/// and each event that has joined it has left.
class Batches {
 public:
  /// Counted labels go on from `last_number`.
  Batches(const BatchOptions& options, uint64_t last_number, DeliveryListener& listener)
      : options_(options), last_number_(last_number), listener_(listener) {}

  /// The label for one more event; empty if there are no batches.
  std::string join(Instant now) {
    if (!options_.enabled()) return {};
    if (now >= closes_at_ || (!open_.empty() && batches_.at(open_).size == options_.count)) close();
    if (open_.empty()) {
      open_ = next_label();
      if (options_.duration) closes_at_ = now + *options_.duration;
    }
    Counts& counts = batches_[open_];
    ++counts.size;
    ++counts.pending;
    return open_;
  }

  /// A batch that is closed already, for a caller that does its own cutting. That leaves it once.
  std::string make() { return batches_.try_emplace(next_label(), Counts{1, 1}).first->first; }

  /// An event that came to nothing gives its place, or the whole batch's label, to the next.
  void leave(const std::string& label, bool came_to_nothing = false) {
    const auto found = batches_.find(label);
    if (found == batches_.end()) return;
    Counts& counts = found->second;
    --counts.pending;
    if (came_to_nothing) --counts.size;
    if (label != open_) return end_if_complete(label);
    if (counts.pending == 0 && (counts.size == 0 || counts.size == options_.count)) close();
  }

  void close() {
    closes_at_ = kNever;
    if (!open_.empty()) end_if_complete(std::exchange(open_, {}));
  }

  void end_all() {
    close();
    for (const auto& [label, counts] : std::exchange(batches_, {})) listener_.on_batch_end(label);
  }

  const std::string& open() const { return open_; }
  Instant closes_at() const { return closes_at_; }
  uint64_t last_number() const { return last_number_; }

 private:
  struct Counts {
    uint64_t size = 0;
    uint64_t pending = 0;
  };

  std::string next_label() {
    if (options_.label == LabelStyle::Counter) return sys::formatted("{:06}", ++last_number_);
    // Labels must differ and sort, even within one millisecond or when the clock steps back.
    const auto now =
        std::chrono::floor<std::chrono::milliseconds>(std::chrono::system_clock::now());
    last_date_ = std::max<WallTime>(now, last_date_ + 1ms);
    return sys::formatted("{}_{:03}",
                          sys::format_time(last_date_, "%Y_%m_%d_%H_%M_%S", sys::Zone::Utc),
                          Duration(nanosecond_part(last_date_)) / 1ms);
  }

  void end_if_complete(const std::string& label) {
    if (batches_.at(label).pending > 0) return;
    const auto batch = batches_.extract(label);
    if (batch.mapped().size > 0) {
      listener_.on_batch_end(batch.key());
    } else if (batch.key() == sys::formatted("{:06}", last_number_)) {
      --last_number_;
    }
  }

  const BatchOptions& options_;
  uint64_t last_number_;
  DeliveryListener& listener_;
  WallTime last_date_{};
  std::map<std::string, Counts> batches_;
  std::string open_;
  Instant closes_at_ = kNever;
};

}  // namespace dirwatch::deliver
