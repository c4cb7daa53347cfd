#pragma once

#include <functional>
#include <unordered_set>
#include <utility>

#include "deliver/options.h"

namespace dirwatch::deliver {

/// What has come back during so many runs in a row may be a loop. It gets a warning, and pauses.
constexpr uint64_t kSuspectRuns = 3;

/// The pause after so many such runs in a row.
Duration loop_pause(uint64_t runs);

/// Slows down a command of -X that sets off its own next run.
///
/// A batch repeats if all its changes came during the run before it, and one of its paths has
/// arrived in both batches, or been removed in both. A sender can do the same, so nothing is
/// dropped and nothing fails. Any change that comes between two runs ends the pauses.
class LoopGuard {
 public:
  LoopGuard(const DeliveryOptions& options, std::function<WallTime()> clock)
      : options_(options), clock_(std::move(clock)) {}

  /// For each change that will be in the next batch.
  void on_change(const Change& change);
  /// `has_backlog` is whether changes are left that did not fit into the run's batch.
  void on_start(bool has_backlog);
  /// It may be called again before the next start, and then does nothing.
  void on_end(Instant now);
  /// When the changes that have come so far may have their run.
  Instant paused_until() const;
  /// Returns true only the first time, since one warning of a loop is enough for a whole run.
  bool may_warn() { return !std::exchange(has_warned_, true); }

 private:
  struct Batch {
    std::unordered_set<std::string> arrivals{};
    std::unordered_set<std::string> removals{};
    std::optional<Change> repeated{};  ///< The first change that the batch before has had too.
    bool has_outsider = false;         ///< A change has come while the command was not running.

    bool repeats() const { return repeated && !has_outsider; }
  };

  bool came_during_run(const Change& change) const;

  const DeliveryOptions& options_;
  std::function<WallTime()> clock_;
  Batch last_;
  Batch next_;
  uint64_t repeats_ = 0;                        ///< In a row, up to the last batch.
  WallTime began_{};                            ///< The last run.
  std::optional<WallTime> ended_ = WallTime{};  ///< Empty while it goes on.
  Instant paused_from_{};
  bool has_warned_ = false;
};

}  // namespace dirwatch::deliver
