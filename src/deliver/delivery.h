#pragma once

#include <deque>

#include "deliver/queue/handler.h"
#include "model/ledger.h"

namespace dirwatch {

/// Takes changes, does with them what the options ask, and gives its listener a receipt for each.
/// Nothing here waits: a step does what can be done at once. A reset makes a new one.
class Delivery {
 public:
  Delivery(const DeliveryOptions& options, DeliveryListener& listener,
           std::shared_ptr<System> system, std::shared_ptr<sys::Executor> executor, Ledger ledger,
           uint64_t delivered);

  bool has_room() const;
  void accept(Change&& change, Instant now) { take({std::move(change)}, now); }
  void pass(Receipt&& unreported, Instant now);
  void end_scan(Instant now) { accept({.kind = EventKind::ScanEnd}, now); }

  // One step. A checkpoint between the two comes before any further command.
  void collect(Instant now);
  void start();
  Instant next_step() const;

  void set_flow(Flow flow) { shift_.flow = flow; }
  /// Ends the running commands. What is not delivered stays owed.
  void abort(Duration grace);
  void close_batch() { shift_.batches.close(); }
  void close();

  /// Whether events are only waiting for their stamps to age.
  bool is_ageing() const { return !aborted_ && !intake_.empty() && handler_->has_room(); }
  bool running() const { return handler_->running(); }
  /// Whether nothing more will happen without a new event, but for the end of a batch.
  bool is_idle() const { return intake_.empty() && !handler_->busy(); }
  bool count_met() const { return shift_.remaining == 0; }
  const std::optional<std::string>& failed_batch() const { return shift_.failure; }
  size_t queued() const;
  uint64_t failed() const { return shift_.failed; }
  uint64_t last_batch() const { return shift_.batches.last_number(); }

  struct Waiting {
    std::string path;
    std::string reason;
  };
  std::vector<Waiting> waiting(size_t /*limit*/) const { return {}; }
  std::optional<WallTime> oldest_owed() const { return {}; }
  size_t failed_files() const { return shift_.failed; }
  size_t retry(const std::vector<Change>& /*files*/, Instant /*now*/) { return 0; }
  bool interrupted() const { return false; }

 private:
  struct Arrival {
    Event event;
    Instant due;
  };

  void take(Event&& event, Instant now);

  Shift shift_;
  bool aborted_ = false;
  std::unique_ptr<Handler> handler_;
  std::deque<Arrival> intake_;
};

}  // namespace dirwatch
