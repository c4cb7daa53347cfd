#pragma once

#include "run/phase.h"
#include "run/verdict.h"
#include "watch/until/unless_files.h"

namespace dirwatch {

/// Takes a run through its phases: the start, resets after a failure, and the way out.
/// Nothing else changes the phase.
class Lifecycle {
 public:
  Lifecycle(const Config& config, Pipeline& pipeline, Announcer& announcer, Instant now);

  /// A second signal skips the drain, unless it comes right after the first.
  void on_signal(int number, Instant now);
  /// Ctrl-C at the terminal: a SIGINT after which no command starts, not even for a last batch.
  void on_interrupt(Instant now);
  /// The process of --pid has ended.
  void on_process_end();
  void on_failure(Failure failure);
  Failure drain_failure() const;
  /// Resets on request, however many resets have failed.
  void reset(Instant now);
  /// Throws if a PATH that must exist does not.
  void step(Instant now);
  Instant next_step() const;

  Phase phase() const { return phase_; }
  bool is(unsigned set) const { return (phases(phase_) & set) != 0; }
  bool watches() const { return is(kWorking | phases(Phase::CatchingUp)); }
  Flow flow() const;
  /// The failure that has not been cured yet.
  const std::optional<Failure>& trouble() const { return failure_ ? failure_ : cause_; }
  uint64_t resets() const { return resets_; }
  const Outcome& outcome() const { return outcome_; }

 private:
  void enter(Phase phase, Instant deadline = kNever);
  void advance();
  void begin();
  void advance_reset();
  Instant rewind_at() const;
  void answer_failure();
  void begin_reset(Instant due);
  void consider_ending();
  void consider_finishing();
  bool has_looked_finally();
  std::string_view sign_of_failure() const;
  Instant after(const std::optional<Duration>& limit) const {
    return limit ? start_ + *limit : kNever;
  }
  bool is_idle() const;
  Instant idle_at() const;
  void end(EndReason reason);
  void drain();
  void abort(Duration grace);
  void save();
  void finish();
  void note(const Failure& failure);
  void warn_of_undelivered() const;

  const Config& config_;
  Pipeline& pipeline_;
  Announcer& announcer_;
  const Instant start_;
  Instant now_ = start_;

  Phase phase_ = Phase::Delayed;
  sys::Background<bool> path_check_;
  UnlessFiles unless_{config_.watch};
  Instant deadline_ = start_ + config_.init_delay;  ///< Of the phase.
  bool has_moved_ = true;  ///< To a new phase, in which the other parts have not had a step.

  std::optional<Failure> failure_;  ///< One that has not been answered, or even logged.
  std::optional<Failure> cause_;    ///< Of the reset that is to come, or of the halt.
  Instant reset_at_;
  uint64_t resets_ = 0;
  uint64_t resets_in_a_row_ = 0;
  uint64_t committed_at_reset_ = 0;

  uint64_t work_done_ = 0;
  Instant work_done_at_ = start_;
  bool has_process_ended_ = false;
  uint64_t work_before_look_ = 0;
  int signals_ = 0;
  Instant first_signal_at_;
  bool is_interrupted_ = false;
  EndReason reason_ = EndReason::Signal;
  Instant explain_at_ = kNever;
  bool fell_behind_ = false;  ///< Delivery was full at the end, so the watcher had no last look.
  Outcome outcome_;
};

/// Throws if one of the PATHs is missing or cannot be read.
void require_paths(const std::vector<std::string>& paths);

}  // namespace dirwatch
