#pragma once

#include <list>

#include "deliver/exec/restarter.h"
#include "deliver/queue/results.h"

namespace dirwatch::deliver {

/// Queues the changes, and decides when they get a job. It serves -x, -X and --output-dir, which
/// differ in how many changes share a job.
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
  /// How many jobs have done more than find that their files still lack a companion.
  uint64_t jobs_done() const { return jobs_done_; }
  uint64_t failed() const { return results_.failed(); }
  size_t failed_files() const { return failures_.size(); }
  const std::optional<std::string>& failed_batch() const { return results_.failed_batch(); }
  std::vector<Waiting> waiting(size_t limit) const { return queue_.waiting(limit); }
  std::optional<WallTime> oldest_owed() const { return queue_.oldest_owed(); }

 private:
  struct Active : Run {
    std::unique_ptr<Job> job{};  ///< Null between the attempts at a batch.
  };

  void route(Entry&& entry);
  void enqueue(Entry&& entry);
  void doubt_rename(Change& change);
  void add_again(Change file);
  size_t capacity() const { return remaining_ - queue_.taken(); }
  uint64_t largest_batch() const;
  uint64_t full_batch() const { return std::min(largest_batch(), capacity()); }
  Instant starts_at(Flow flow) const;
  bool gather(Active& run);
  bool describe(Task& task, Lane& lane);
  void launch(Active& run);
  bool conclude(Active& run);

  std::shared_ptr<Actions> actions_;
  const DeliveryOptions& options_;
  std::shared_ptr<sys::Executor> executor_;
  DeliveryListener& listener_;
  Batches& batches_;
  uint64_t& remaining_;
  const bool is_batched_;

  // Each part owns its state, and uses only those above it.
  Failures failures_;
  Queue queue_{!is_batched_, [this](Entry&& entry) { failures_.pass(std::move(entry)); }};
  Sets sets_{options_.sets, actions_->companions};
  Echoes echoes_;
  Reruns reruns_;
  JobLimit job_limit_{actions_->jobs};
  Housekeeper housekeeper_{actions_, executor_, listener_, echoes_};
  Results results_{options_, listener_, batches_,   queue_,       sets_,     echoes_,
                   reruns_,  failures_, job_limit_, housekeeper_, remaining_};
  std::optional<Formatter> formatter_;  ///< For the stdin of -X.
  std::optional<Restarter> restarter_;

  std::list<Active> runs_;
  Instant now_{};
  Instant first_arrival_{};
  Instant last_arrival_{};
  uint64_t jobs_done_ = 0;
  bool is_closed_ = false;  ///< No further job will start.
  bool interrupted_ = false;
};

}  // namespace dirwatch::deliver
