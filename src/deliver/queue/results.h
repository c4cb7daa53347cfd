#pragma once

#include "deliver/housekeeper.h"
#include "deliver/queue/batches.h"
#include "deliver/queue/failures.h"
#include "deliver/queue/job_limit.h"
#include "deliver/queue/reruns.h"
#include "deliver/queue/sets.h"

namespace dirwatch::deliver {

/// A work item, through all its attempts, and where in the queue its changes are.
struct Run {
  std::shared_ptr<WorkItem> item = std::make_shared<WorkItem>();
  std::vector<Lane*> lanes{};   ///< One for each task; null once that is concluded.
  std::vector<size_t> order{};  ///< The task of each change, in the order of the changes.
  std::string label{};          ///< Of a batch.
  uint64_t news = 0;            ///< What Sets had heard when it began.
  uint64_t failures = 0;
  Instant retry_at{};  ///< For a batch that is to be tried again.
};

/// Decides what the results of a job mean for each of its changes: a receipt, or another turn.
class Results {
 public:
  /// How things stand when a job ends.
  struct Moment {
    Instant now{};
    uint64_t other_jobs = 0;
    bool is_closed = false;  ///< No further job will start, so nothing is tried again.
  };

  /// `remaining` is how many events may still be delivered.
  Results(const DeliveryOptions& options, DeliveryListener& listener, Batches& batches,
          Queue& queue, Sets& sets, Echoes& echoes, Reruns& reruns, Failures& failures,
          JobLimit& job_limit, Housekeeper& housekeeper, uint64_t& remaining)
      : options_(options),
        listener_(listener),
        batches_(batches),
        queue_(queue),
        sets_(sets),
        echoes_(echoes),
        reruns_(reruns),
        failures_(failures),
        job_limit_(job_limit),
        housekeeper_(housekeeper),
        remaining_(remaining) {}

  /// Returns whether the run is over, which a batch that is to be tried again is not.
  bool conclude(Run& run, const Moment& moment);
  /// The files that could not be moved and have come back under other names, since the last call.
  std::vector<Change> take_returned() { return std::exchange(returned_, {}); }

  /// Whether a file of this name has lately been gone before its turn.
  bool was_missed(const std::string& path, Instant now) const {
    return missed_.find(path, now) != nullptr;
  }
  uint64_t failed() const { return failed_; }
  const std::optional<std::string>& failed_batch() const { return failed_batch_; }

 private:
  bool retries_batch(Run& run);
  void fail_batch(const Run& run);
  void note_moves(const Task& task, Lane& lane);
  std::optional<Receipt::Outcome> decide(Run& run, Task& task, Lane& lane);
  std::optional<Receipt::Outcome> on_failure(Run& run, Task& task, Lane& lane);
  std::optional<Receipt::Outcome> on_change(Run& run, Task& task, Lane& lane);
  std::optional<Receipt::Outcome> on_shortage(Run& run, Task& task, Lane& lane);
  void park(const Run& run, const Task& task, Lane& lane);
  void postpone(const Task& task, Lane& lane, Lane::State state, Instant due, Instant earliest);
  Receipt receipt_for(const Run& run, Task& task, Receipt::Outcome outcome);
  void release(const Run& run, const Task& task, Lane& lane, Receipt::Outcome outcome);
  void release_members(const Run& run, const Task& task);
  Duration retry_delay(const Task& task, uint64_t earlier) const;

  const DeliveryOptions& options_;
  DeliveryListener& listener_;
  Batches& batches_;
  Queue& queue_;
  Sets& sets_;
  Echoes& echoes_;
  Reruns& reruns_;
  Failures& failures_;
  JobLimit& job_limit_;
  Housekeeper& housekeeper_;
  uint64_t& remaining_;
  const bool is_batched_ = !options_.exec_batch.empty();

  Moment moment_;
  const Instant& now_ = moment_.now;
  std::vector<Change> returned_;
  Recent<bool> missed_{10s};
  bool told_of_shortage_ = false;
  uint64_t failed_ = 0;
  std::optional<std::string> failed_batch_;
};

}  // namespace dirwatch::deliver
