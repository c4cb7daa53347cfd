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
  /// For a private name that the watcher has come across.
  void add_leftover(const Change& found, Instant now);
  /// Runs these files again or, with none, all that have failed. Returns how many that is.
  size_t retry(const std::vector<Change>& files, Instant now);

  // One step. A checkpoint between the two comes before any further command.
  void collect(Instant now);
  void start();
  Instant next_step() const;

  void set_flow(Flow flow) { flow_ = flow; }
  /// Ends the running commands. What is not delivered stays owed.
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

  /// The events that are to be worked on, less those that are parked for a companion.
  size_t queued() const;
  size_t parked() const { return scheduler_ ? scheduler_->parked() : 0; }
  uint64_t jobs_done() const { return scheduler_ ? scheduler_->jobs_done() : 0; }
  /// The events that have failed, and that no reset will bring back.
  uint64_t failed() const { return scheduler_ ? scheduler_->failed() : 0; }
  /// The paths that have failed and not succeeded since, in earlier runs too.
  size_t failed_files() const { return scheduler_ ? scheduler_->failed_files() : 0; }
  std::vector<Waiting> waiting(size_t limit) const;
  std::optional<WallTime> oldest_owed() const;

 private:
  struct Arrival {
    std::optional<Entry> entry;  ///< Empty for the end of a scan.
    Instant due;
  };

  bool may_admit() const;
  void take(std::optional<Entry>&& entry, Instant now, Instant due);
  void admit(std::optional<Entry>&& entry, Instant now);
  void print(Entry&& entry, Instant now);

  const DeliveryOptions& options_;
  DeliveryListener& listener_;
  uint64_t remaining_;
  Batches batches_;
  std::optional<Scheduler> scheduler_;  ///< None if a record is all that there is to deliver.
  std::deque<Arrival> intake_;
  Flow flow_ = Flow::Open;
  bool is_aborted_ = false;
};

}  // namespace dirwatch::deliver
