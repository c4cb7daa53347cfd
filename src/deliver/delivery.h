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

/// Takes changes, does with them what the options ask, and gives its listener a receipt for each.
/// Nothing here waits: a step does what can be done at once. A reset makes a new one.
///
/// A change that is only to be printed gets its receipt when it leaves the intake. Any other goes
/// into the queue, and scheduling.cpp gives it a job.
class Delivery {
 public:
  /// `delivered` events count towards -n already.
  Delivery(DeliveryListener& listener, std::shared_ptr<Actions> actions,
           std::shared_ptr<sys::Executor> executor, const Ledger& ledger, uint64_t delivered);

  bool has_room() const { return intake_.size() < kMaxIntake && has_room_beyond_intake(); }
  void accept(Entry&& entry, Instant now);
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
  bool running() const;
  /// Whether nothing more will happen without a new event, but for the end of a batch.
  bool is_idle() const;
  bool count_met() const { return remaining_ == 0; }
  /// Whether Ctrl-C has ended a command that had the terminal.
  bool interrupted() const { return interrupted_ || (restarter_ && restarter_->interrupted()); }
  /// The message of a batch that has failed for good under --state, which calls for a reset.
  const std::optional<std::string>& failed_batch() const { return failed_batch_; }
  uint64_t last_batch() const { return batches_.last_number(); }

  Counts counts() const;
  const Failures& failures() const { return failures_; }
  /// Says which mount of a destination is gone; empty if none is.
  const std::string& lost_mount() const { return archive_.lost_mount(); }
  /// The files that have waited longest.
  std::vector<Obstacle> waiting(size_t limit);
  /// The first change of each path in the queue, and the work in the intake.
  std::vector<const Entry*> owed();
  /// The companions that have waited longest for a file.
  std::vector<Obstacle> lone_companions(size_t limit) const { return sets_.lone_companions(limit); }

 private:
  static constexpr size_t kMaxIntake = 8192;

  /// A work item, through all its attempts, and where in the queue its changes are.
  struct Run {
    std::shared_ptr<WorkItem> item = std::make_shared<WorkItem>();
    std::vector<QueuedPath*> paths{};  ///< One for each order; null once that is concluded.
    std::vector<size_t> sequence{};  ///< The order of each change, in the sequence of the changes.
    std::string label{};             ///< Of a batch.
    uint64_t news = 0;               ///< What Sets had heard when it began.
    std::optional<Job> job{};        ///< None between the attempts at a batch.
    Instant retry_at{};
  };

  /// One path of a run whose job has ended.
  struct Result {
    QueuedPath& path;
    const Order& order;
    const Report& report;
    Decision decision;
  };

  // Taking changes in.
  bool has_room_beyond_intake() const;
  bool may_admit() const { return !is_aborted_ && has_room_beyond_intake(); }
  void admit(Entry&& entry);
  void issue(Receipt&& receipt);

  // Starting jobs.
  uint64_t capacity() const { return remaining_ - queue_.taken(); }
  /// The exit waits for the last chores, also if no command may start, as after Ctrl-C.
  bool does_chores() const { return has_work_ && (flow_ != Flow::Hold || is_closed_); }
  uint64_t running_jobs() const;
  uint64_t full_batch() const { return std::min(options_.batches.largest(), capacity()); }
  void note_arrival(const Change& change);
  Instant starts_at() const;
  void gather(Run& run);
  bool prepare(Run& run);
  Report::Ending obstacle_to(Order& order, QueuedPath& path, bool is_retry);
  void launch(Run& run);
  void clear_lock_files();

  // Ending them.
  bool conclude(Run& run);
  Decision decide_on(QueuedPath& path, const Report& report, WallTime ended);
  void tell_of_batch(const Run& run, std::vector<const Result*> events);
  void issue_receipt(const WorkItem& item, const Result& result);
  Receipt receipt_for(const WorkItem& item, const Result& result) const;
  void postpone(const Result& result, uint64_t news);
  void release(const Result& result, uint64_t news);
  void release_members(const Result& result, uint64_t news);
  void note_moves(const Change& file, const Moves& moves);
  void expect_removal(const std::string& path, const Stamp& stamp, bool is_to_come);

  DeliveryListener& listener_;
  std::shared_ptr<Actions> actions_;
  std::shared_ptr<sys::Executor> executor_;
  const DeliveryOptions& options_ = actions_->options;
  const bool has_work_ = options_.has_work();  ///< There is more to deliver than a record.
  const bool is_batched_ = !options_.exec_batch.empty();  ///< One run serves many files.
  uint64_t remaining_;                                    ///< Of the events of -n.
  Batches batches_;
  Failures failures_;
  Sets sets_;

  std::deque<std::pair<Entry, Instant>> intake_;  ///< Each with the time at which it may go on.
  size_t work_in_intake_ = 0;
  std::unordered_multiset<std::string> taking_in_;  ///< The paths in `intake_`, if there is work.
  /// Where files are taken away, a batch can name each only once.
  Queue queue_{!is_batched_ || options_.takes_files(),
               [this](Entry&& entry) { issue(std::move(entry).receipt()); }};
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
  Flow flow_ = Flow::Open;
  Instant now_{};
  Instant first_arrival_{};
  Instant last_arrival_{};
  uint64_t jobs_done_ = 0;
  uint64_t failed_ = 0;
  bool is_closed_ = false;  ///< No further job will start.
  bool is_aborted_ = false;
  bool interrupted_ = false;
  bool told_of_shortage_ = false;
};

}  // namespace dirwatch::deliver
