#pragma once

#include "deliver/exec/restarter.h"
#include "deliver/queue/batches.h"
#include "deliver/queue/job_limit.h"
#include "deliver/queue/router.h"
#include "deliver/upkeep/archive.h"
#include "deliver/upkeep/pruner.h"
#include "deliver/upkeep/recovery.h"

namespace dirwatch::deliver {

/// What delivery has counted. It is cheap to get.
struct Counts {
  size_t queued = 0;    ///< The events that are to be worked on, less those that are parked.
  size_t parked = 0;    ///< Files that wait for a companion.
  size_t not_now = 0;   ///< Files whose last run ended with a --retry-on code.
  uint64_t jobs = 0;    ///< That have done more than look whether a file can go ahead.
  uint64_t failed = 0;  ///< Events that have failed, and that no reset will bring back.
};

/// A path that a control command names.
struct Target {
  std::string path{};  ///< Empty for all that have failed.
  /// If a file is there: what it is in its PATH or, if it lies in a destination, would be.
  std::optional<Change> file{};
  bool is_selected = false;  ///< That file is one that gets a run of its own.
};

/// Gives the queued changes jobs, and carries out what queue/decision makes of the reports.
/// It serves -x, -X and --output-dir, which differ in how many changes share a job.
class Scheduler {
 public:
  /// `remaining` is how many events may still be delivered.
  Scheduler(std::shared_ptr<Actions> actions, std::shared_ptr<sys::Executor> executor,
            DeliveryListener& listener, Batches& batches, Failures& failures, const Ledger& ledger,
            uint64_t& remaining);

  bool has_room() const;
  void add(Entry&& entry, Instant now);
  void add_marker() { queue_.add_marker(); }
  void add_leftover(const Change& found, Instant now);
  size_t retry(const Target& target, Instant now);
  /// Stops trying to move a file by itself.
  void forget(const std::string& path);

  void collect(Instant now);
  void start(Flow flow);
  Instant next_step(Flow flow) const;

  void abort(Duration grace);
  void close();

  bool running() const;
  /// Whether it has work that needs no further event to go ahead.
  bool busy(Flow flow) const;
  bool interrupted() const { return interrupted_ || (restarter_ && restarter_->interrupted()); }
  const std::optional<std::string>& failed_batch() const { return failed_batch_; }
  const std::string& lost_mount() const { return archive_.lost_mount(); }
  Counts counts() const;
  const Sets& sets() const { return sets_; }
  /// The files that have waited longest.
  std::vector<Waiting> waiting(size_t limit);
  /// The time of the oldest event in the queue; the latest of all times if there is none.
  WallTime oldest_event();

 private:
  /// A work item, through all its attempts, and where in the queue its changes are.
  struct Run {
    std::shared_ptr<WorkItem> item = std::make_shared<WorkItem>();
    std::vector<QueuedPath*> paths{};  ///< One for each order; null once that is concluded.
    std::vector<size_t> sequence{};  ///< The order of each change, in the sequence of the changes.
    std::string label{};             ///< Of a batch.
    uint64_t news = 0;               ///< What Sets had heard when it began.
    std::unique_ptr<Job> job{};      ///< Null between the attempts at a batch.
    Instant retry_at{};
  };

  /// One path of a run whose job has ended.
  struct Result {
    QueuedPath& path;
    const Order& order;
    const Report& report;
    Decision decision{};
  };

  // Taking changes in.
  void note_arrival(const Change& change);
  void issue(Receipt&& receipt);

  // Starting jobs.
  uint64_t capacity() const { return remaining_ - queue_.taken(); }
  /// The exit waits for the last chores, also if no command may start, as after Ctrl-C.
  bool does_chores(Flow flow) const { return flow != Flow::Hold || is_closed_; }
  uint64_t running_jobs() const;
  uint64_t largest_batch() const;
  uint64_t full_batch() const { return std::min(largest_batch(), capacity()); }
  Instant starts_at(Flow flow) const;
  Instant batch_closes_at(Flow flow) const;
  void gather(Run& run);
  bool prepare(Run& run);
  Report::Ending obstacle_to(Order& order, QueuedPath& path, bool is_retry);
  void launch(Run& run);
  void clear_lock_files();

  // Ending them.
  bool conclude(Run& run);
  void decide_on(Result& result, WallTime ended);
  void tell_of(const Result& result, const std::string& former_reason);
  void adjust_job_limit(const Result& result);
  void tell_of_batch(const Run& run, std::vector<const Result*> events);
  void issue_receipt(const WorkItem& item, const Result& result);
  Receipt receipt_for(const WorkItem& item, const Result& result) const;
  void postpone(const Result& result, uint64_t news);
  void release(const Result& result, uint64_t news);
  void release_members(const Result& result, uint64_t news);
  void note_moves(const Change& file, const Moves& moves);
  void expect_removal(const std::string& path, const Stamp& stamp, bool is_to_come);

  std::shared_ptr<Actions> actions_;
  const DeliveryOptions& options_;
  const bool is_batched_ = !options_.exec_batch.empty();  ///< One run serves many files.
  std::shared_ptr<sys::Executor> executor_;
  DeliveryListener& listener_;
  Batches& batches_;
  Failures& failures_;
  uint64_t& remaining_;

  /// Where files are taken away, a batch can name each only once.
  Queue queue_{!is_batched_ || options_.takes_files(),
               [this](Entry&& entry) { issue(std::move(entry).receipt()); }};
  Sets sets_;
  Router router_{*actions_, queue_,    sets_,
                 failures_, listener_, [this](const Change& change) { note_arrival(change); }};
  JobLimit job_limit_{actions_->jobs};
  Chores chores_{actions_, executor_};
  Recovery recovery_{
      *actions_, chores_, listener_,
      [this](const Change& hidden, const Moves& moves) { note_moves(hidden, moves); }};
  Archive archive_{*actions_, chores_, listener_, failures_,
                   [this](const Change& file) { router_.run_again(file, false, now_); }};
  Pruner pruner_{options_, chores_, listener_, [this](const std::string& path, bool is_going) {
                   expect_removal(path, {}, is_going);
                 }};
  std::optional<Formatter> formatter_;  ///< For the stdin of -X.
  LoopGuard loop_guard_{options_, [this] { return actions_->system.files->now(); }};
  std::optional<Restarter> restarter_;

  std::list<Run> runs_;
  std::vector<Change> beside_lock_files_;  ///< The last files of the jobs that have just left one.
  std::unordered_set<std::string> not_now_;
  std::optional<std::string> failed_batch_;
  Instant now_{};
  Instant first_arrival_{};
  Instant last_arrival_{};
  uint64_t jobs_done_ = 0;
  uint64_t failed_ = 0;
  bool is_closed_ = false;  ///< No further job will start.
  bool interrupted_ = false;
  bool told_of_shortage_ = false;
};

}  // namespace dirwatch::deliver
