#pragma once

#include "run/announcer.h"
#include "run/exit_status.h"
#include "run/keeper.h"

namespace dirwatch {

/// Decides when the run is over, winds it down, and works out the exit status: a last look at what
/// has happened, a drain, and a checkpoint.
class Ending {
 public:
  Ending(const Config& config, Pipeline& pipeline, Keeper& keeper, const Announcer& announcer,
         Instant now)
      : config_(config),
        pipeline_(pipeline),
        keeper_(keeper),
        announcer_(announcer),
        start_(now),
        busy_at_(now) {}

  /// A second signal skips the drain.
  void on_signal(int number, Instant now);
  void on_error(const std::string& message, Instant now);
  /// Returns the outcome once all is over.
  std::optional<Outcome> step(Instant now);
  Instant next_step() const;

  bool has_begun() const { return phase_ != Phase::Running; }
  bool wants_events() const { return phase_ <= Phase::CatchingUp; }
  Flow flow() const;

 private:
  enum class Phase : uint8_t { Running, CatchingUp, Closing, Draining, Aborting };
  enum class Reason : uint8_t {
    Signal,
    Duration,
    Timeout,
    Count,
    Idle,
    ScanOver,
    NoReader,
    Failure
  };

  std::optional<Reason> find_reason(Instant now);
  Instant deadline(const std::optional<Duration>& limit) const;
  Instant idle_at() const;
  void begin(Reason reason, Instant now);
  void drain(Instant now);
  void abort(Duration grace, Instant now);
  void note(const Failure& failure);
  Outcome finish();
  bool is_unmet() const;

  const Config& config_;
  Pipeline& pipeline_;
  Keeper& keeper_;
  const Announcer& announcer_;
  const Instant start_;
  Instant busy_at_;  ///< When delivery last had something to do.

  Phase phase_ = Phase::Running;
  Reason reason_ = Reason::Signal;
  Instant phase_deadline_ = kNever;
  Instant explain_at_ = kNever;
  bool was_busy_ = false;
  bool fell_behind_ = false;  ///< Delivery was full at the end, so the watcher had no last look.
  bool went_idle_ = false;    ///< The run ends when the last batch is through, retries and all.
  Outcome outcome_;
};

}  // namespace dirwatch
