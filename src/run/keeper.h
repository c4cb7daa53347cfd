#pragma once

#include "run/pipeline.h"

namespace dirwatch {

Failure drain_failure(const Config& config);

/// Takes checkpoints when they are due, and goes back to the last one when delivery fails.
class Keeper {
 public:
  Keeper(const Config& config, Pipeline& pipeline, Instant now)
      : config_(config), pipeline_(pipeline), period_start_(now) {}

  void checkpoint_if_due(Instant now);
  /// Returns what went wrong, if anything did; that becomes the failure().
  std::optional<std::string> checkpoint();
  Instant next_checkpoint() const;

  void fail(Failure failure);
  /// One that no reset has been started for.
  std::optional<Failure> failure() const;

  /// Starts a reset for a failure, or takes one further. Not to be called while exiting.
  void recover(Instant now);
  Instant next_recovery() const;
  /// Resets on request, however many resets have failed.
  void reset(Instant now);

  /// Whether there is neither a failure, nor a reset under way, nor a halt.
  bool is_calm() const { return phase_ == Phase::Calm && !failure(); }
  bool is_halted() const { return phase_ == Phase::Halted; }
  /// The failure that the next reset is waiting to cure, or that led to the halt.
  const std::optional<Failure>& cause() const { return cause_; }
  uint64_t resets() const { return resets_; }

 private:
  enum class Phase : uint8_t { Calm, Waiting, Scanning, Halted };

  void answer(const Failure& failure, Instant now);
  void begin_reset(Instant due);
  void rewind();

  const Config& config_;
  Pipeline& pipeline_;
  Instant period_start_;
  std::optional<Failure> failure_;
  std::optional<Failure> cause_;

  Phase phase_ = Phase::Calm;
  Instant due_;  ///< When the reset may begin, and its time limit starts.
  uint64_t resets_ = 0;
  uint64_t resets_in_a_row_ = 0;
  uint64_t committed_at_reset_ = 0;
};

}  // namespace dirwatch
