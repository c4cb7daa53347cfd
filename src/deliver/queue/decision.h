#pragma once

#include "deliver/work/order.h"
#include "model/receipt.h"

namespace dirwatch::deliver {

/// All that delivery remembers of one path. The functions below have the rules for it.
struct PathRecord {
  /// The work on one version, which may take several jobs.
  struct Tries {
    uint64_t attempts = 0;    ///< Runs of the command that have failed.
    uint64_t failures = 0;    ///< Failures that count against --retries.
    uint64_t looks = 0;       ///< Looks that found it unfinished.
    bool is_not_now = false;  ///< Its last run ended with a --retry-on code.
  };

  /// The runs in a row during which the file has changed.
  struct Changes {
    uint64_t count = 0;
    std::string_view why{};
    WallTime ended{};  ///< The last of those runs.
  };

  /// A rename of dirwatch's own, whose event is no news.
  struct Departure {
    Stamp stamp;
    bool comes_back = false;
  };

  /// It has had its receipt as failed, and the queue puts `file` in line again at `due`.
  struct Relapse {
    Change file;
    uint64_t count = 0;
    Instant due = kNever;
  };

  Tries tries{};
  Changes changes{};
  std::string reason{};     ///< Why it waits.
  Instant waiting_since{};  ///< For that reason.
  std::string label{};      ///< Of the batch that an earlier run of it has joined.
  Stamp seen{};             ///< At the last look.
  Instant seen_since{};
  std::optional<WallTime> ahead{};  ///< As in a report; a failed job must not lose it.
  Instant earliest{};               ///< No event brings its next job forward further than this.

  std::shared_ptr<const Handled> handled{};
  std::optional<Settled> settled{};
  Stamp finished{};  ///< As in an order. The watcher does not know, and may be holding the file.
  std::optional<Departure> departure{};
  std::shared_ptr<Relapse> relapse{};
  bool needs_companions = true;  ///< Not if it is being retried, or has been brought back.
  bool was_missed = false;       ///< It was gone before its turn.

  bool awaits_retry() const { return tries.attempts + tries.failures > 0; }
  /// How long it is worth keeping once the path has no work. Empty for no limit.
  std::optional<Duration> life() const;
};

/// How things stand when a job ends.
struct Moment {
  Instant now{};
  WallTime ended{};
  bool has_news = false;        ///< The watcher has seen the file change since the job was ordered.
  bool is_closed = false;       ///< No further job will start.
  bool is_exhausted = false;    ///< No job has been able to start for a while.
  Duration look_interval = 1s;  ///< For a name that the watcher does not report.
};

/// What happens to a path next.
struct Decision {
  enum class Step : uint8_t {
    Finish,  ///< Its changes get a receipt.
    Wait,    ///< It has another turn at `due`, or sooner for an event.
    Retry,   ///< The same after its command has failed, so a batch stays together.
    Park,    ///< It waits for a companion, which does not keep the run from being idle.
  };

  Step step = Step::Finish;
  Instant due = kNever;
  Receipt::Outcome outcome = Receipt::Outcome::Skipped;
  Receipt::Fate fate = Receipt::Fate::Stays;
  std::string error{};    ///< If it has failed, for good or with only its move to come.
  std::string warning{};  ///< What to say after "failed on PATH: ".
  bool counts = false;    ///< As an event for -n.

  /// Whether it is listed as a failure, though it gets no receipt that says so.
  bool is_still_failing() const { return !error.empty() && outcome != Receipt::Outcome::Failed; }
  /// Whether a failure that was reported and counted, and tried again since, has a new ending.
  bool supersedes_failure() const { return outcome != Receipt::Outcome::Skipped && !counts; }
};

/// The one place that says what becomes of a file after a job, and of its record.
Decision decide(PathRecord& record, const Report& report, const DeliveryOptions& options,
                const Moment& moment);

/// Takes in an event. Returns what is to become of it, since some are only the echo of a job.
Receipt::Outcome hear(PathRecord& record, const Entry& event, Instant now);

/// For a file that somebody has asked to be run again, or that dirwatch has brought back.
/// `finished` is the version that needs no wait, if one is known.
void forgive(PathRecord& record, const Stamp& finished, bool needs_companions);

/// What to tell the user about a file that changes during run after run.
std::string loop_warning(const Change& file, const DeliveryOptions& options);

/// Tells a job what the record knows.
void instruct(Order& order, const PathRecord& record, Instant now);

}  // namespace dirwatch::deliver
