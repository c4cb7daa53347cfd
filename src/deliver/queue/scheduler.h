#pragma once

#include <list>

#include "deliver/exec/restarter.h"
#include "deliver/housekeeper.h"
#include "deliver/queue/batches.h"
#include "deliver/queue/reruns.h"
#include "deliver/queue/sets.h"
#include "deliver/work_item.h"

namespace dirwatch::deliver {

struct Waiting {
  std::string path;
  std::string reason;
};

/// Decides when the queued changes get a job, and what the job's results mean for each: a receipt,
/// or another turn. It serves -x, -X and --output-dir, which differ in how many share a job.
class Scheduler {
 public:
  /// `remaining` is how many events may still be delivered.
  Scheduler(std::shared_ptr<Actions> actions, std::shared_ptr<sys::Executor> executor,
            DeliveryListener& listener, Batches& batches, const Ledger& ledger,
            uint64_t& remaining);

  bool has_room() const;
  void add(Entry&& entry, Instant now);
  void add_marker() { queue_.add_marker(); }
  void add_leftover(const Change& found, Instant now);
  size_t retry(const std::vector<Change>& files, Instant now);

  void collect(Instant now);
  void start(Flow flow);
  Instant next_step(Flow flow) const;
  void abort(Duration grace);
  void close();

  bool running() const;
  /// Whether it has work that needs no further event to go ahead.
  bool busy(Flow flow) const;
  bool interrupted() const { return interrupted_ || (restarter_ && restarter_->interrupted()); }
  size_t queued() const { return queue_.work() - queue_.parked(); }
  size_t parked() const { return queue_.parked(); }
  uint64_t failed() const { return failed_; }
  size_t failed_files() const { return failures_.size(); }
  const std::optional<std::string>& failed_batch() const { return failed_batch_; }
  std::vector<Waiting> waiting(size_t limit) const;
  std::optional<WallTime> oldest_owed() const;

 private:
  /// A work item, through all its attempts.
  struct Run {
    std::shared_ptr<WorkItem> item = std::make_shared<WorkItem>();
    std::vector<Lane*> lanes{};   ///< One for each task; null once that is concluded.
    std::vector<size_t> order{};  ///< The task of each change, in the order of the changes.
    std::string label{};          ///< Of a batch.
    uint64_t news = 0;            ///< What Sets had heard when it began.
    uint64_t failures = 0;
    bool is_recheck = true;  ///< It only looks whether parked files can go ahead.
    std::unique_ptr<Job> job{};
    Instant retry_at{};  ///< For a batch that has no job.
  };

  struct Failure {
    Receipt receipt;
    bool is_given_up = false;  ///< It changes itself, so its last change must not start it again.
  };

  // Starting: scheduler.cpp.
  void route(Entry&& entry);
  void enqueue(Entry&& entry);
  void doubt_rename(Change& change);
  void add_again(Change file);
  void drop_failure(const std::string& path);
  void pass(Entry&& entry);
  size_t capacity() const { return remaining_ - queue_.taken(); }
  uint64_t largest_batch() const;
  uint64_t full_batch() const { return std::min(largest_batch(), capacity()); }
  Instant starts_at(Flow flow) const;
  bool gather(Run& run);
  bool describe(Task& task, Lane& lane);
  void launch(Run& run);

  // Concluding: results.cpp.
  bool conclude(Run& run);
  bool retries_batch(Run& run);
  void fail_batch(const Run& run);
  std::optional<Receipt::Outcome> decide(Run& run, Task& task, Lane& lane);
  std::optional<Receipt::Outcome> on_failure(Run& run, Task& task, Lane& lane);
  std::optional<Receipt::Outcome> on_change(Run& run, Task& task, Lane& lane);
  std::optional<Receipt::Outcome> on_shortage(Run& run, Task& task, Lane& lane);
  void park(const Run& run, const Task& task, Lane& lane);
  void postpone(const Task& task, Lane& lane, Lane::State state, Instant due, Instant earliest);
  Receipt receipt_for(const Run& run, Task& task, Receipt::Outcome outcome);
  void issue(Receipt&& receipt, bool is_given_up = false);
  void release(const Run& run, const Task& task, Lane& lane, Receipt::Outcome outcome);
  void release_members(const Run& run, const Task& task);
  static Duration rerun_delay(const Progress& progress);
  Duration retry_delay(const Task& task, uint64_t earlier) const;

  std::shared_ptr<Actions> actions_;
  const DeliveryOptions& options_;
  std::shared_ptr<sys::Executor> executor_;
  DeliveryListener& listener_;
  Batches& batches_;
  uint64_t& remaining_;
  const bool is_batched_;

  Queue queue_;
  Sets sets_;
  Echoes echoes_;
  Reruns reruns_;
  Housekeeper housekeeper_;
  std::optional<Formatter> formatter_;  ///< For the stdin of -X.
  std::optional<Restarter> restarter_;
  std::list<Run> runs_;
  std::unordered_map<std::string, Failure> failures_;
  std::unordered_map<std::string, Stamp> folders_;  ///< As each was when it was delivered.
  Recent<bool> missed_{10s};                        ///< Files that were gone before their turn.

  Instant now_{};
  Instant first_arrival_{};
  Instant last_arrival_{};
  uint64_t job_limit_;  ///< Lower than --jobs after a shortage.
  Instant short_until_{};
  uint64_t shortages_ = 0;  ///< In a row.
  bool told_of_shortage_ = false;
  bool is_closed_ = false;  ///< No further job will start.
  bool interrupted_ = false;
  uint64_t failed_ = 0;
  std::optional<std::string> failed_batch_;
};

}  // namespace dirwatch::deliver
