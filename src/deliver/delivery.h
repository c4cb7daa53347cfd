#pragma once

#include "deliver/queue/scheduler.h"

namespace dirwatch::deliver {

/// Takes changes, does with them what the options ask, and gives its listener a receipt for each.
/// Nothing here waits: a step does what can be done at once. A reset makes a new one.
class Delivery {
 public:
  /// `delivered` events count towards -n already.
  Delivery(DeliveryListener& listener, const std::shared_ptr<Actions>& actions,
           std::shared_ptr<sys::Executor> executor, const Ledger& ledger, uint64_t delivered);

  bool has_room() const;
  void accept(Change&& change, Instant now);
  /// For what is not for the user, but has to keep its place among the changes of its path.
  void pass(Receipt&& unreported, Instant now);
  void end_scan(Instant now) { take(std::nullopt, now, now); }
  /// Whether a change of the path has been accepted, and is not yet in the queue.
  bool is_taking_in(const std::string& path) const { return taking_in_.contains(path); }
  /// For a private name that the watcher has come across.
  void add_leftover(const Change& found, Instant now);

  /// Returns how many files will run.
  size_t retry(const Target& target, Instant now);
  /// Drops the failures that lie at `path` or have arrived there, and returns how many that is.
  size_t forget(const std::string& path);

  // One step. A checkpoint between the two comes before any further command.
  void collect(Instant now);
  void start();
  Instant next_step() const;
  void set_flow(Flow flow) { flow_ = flow; }

  /// Ends the running commands. What is not delivered is left for the next start.
  void abort(Duration grace);
  void close_batch() { batches_.close(); }
  /// For the end of the run: ends every batch, and starts to prune.
  void close();

  /// Whether events are only waiting for their stamps to age.
  bool is_ageing() const { return !intake_.empty() && may_admit(); }
  bool running() const { return scheduler_ && scheduler_->running(); }
  /// Whether nothing more will happen without a new event, but for the end of a batch.
  bool is_idle() const { return intake_.empty() && !(scheduler_ && scheduler_->busy(flow_)); }
  bool count_met() const { return remaining_ == 0; }
  /// Whether Ctrl-C has ended a command that had the terminal.
  bool interrupted() const { return scheduler_ && scheduler_->interrupted(); }
  /// The message of a batch that has failed for good under --state, which calls for a reset.
  std::optional<std::string> failed_batch() const;
  uint64_t last_batch() const { return batches_.last_number(); }

  Counts counts() const;
  const Failures& failures() const { return failures_; }
  /// Says which mount of a destination is gone; empty if none is.
  std::string lost_mount() const { return scheduler_ ? scheduler_->lost_mount() : ""; }
  /// The files that have waited longest.
  std::vector<Waiting> waiting(size_t limit);
  /// The time of the oldest event that is still to be worked on.
  std::optional<WallTime> oldest_event();
  /// The companions that have waited longest for a file.
  std::vector<Waiting> lone_companions(size_t limit) const;

 private:
  struct Arrival {
    std::optional<Entry> entry;  ///< Empty for the end of a scan.
    Instant due;
  };

  bool may_admit() const;
  /// Whether a change that need not age can pass the intake by.
  bool is_way_free() const { return intake_.empty() && may_admit(); }
  void take(std::optional<Entry>&& entry, Instant now, Instant due);
  void admit(std::optional<Entry>&& entry, Instant now);
  void print(Receipt&& receipt, Instant now);

  const DeliveryOptions& options_;
  DeliveryListener& listener_;
  uint64_t remaining_;
  Batches batches_;
  Failures failures_;
  std::optional<Scheduler> scheduler_;  ///< None if a record is all that there is to deliver.
  std::deque<Arrival> intake_;
  size_t work_in_intake_ = 0;
  std::unordered_multiset<std::string> taking_in_;  ///< The paths in `intake_`, for a scheduler.
  Flow flow_ = Flow::Open;
  bool is_aborted_ = false;
};

}  // namespace dirwatch::deliver
