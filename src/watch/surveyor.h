#pragma once

#include "watch/background.h"
#include "watch/reconciler.h"

namespace dirwatch {

/// Follows each PATH by name: finds where it leads, keeps the watches that tell when that changes,
/// and checks at each sync for the changes that send no event.
class Surveyor {
 public:
  Surveyor(Workspace& work, Mounts& mounts, Reconciler& reconciler)
      : work_(work), mounts_(mounts), reconciler_(reconciler) {}

  /// Starts on the roots in `to_survey`. No event may be handled until finish() has returned true.
  void start();
  bool running() const { return survey_.running(); }
  /// If the survey is over, puts the roots that were found in `to_scan`.
  bool finish();

  /// Runs beside everything else, and puts the roots that have moved in `to_survey`.
  void sync();
  Instant next_sync() const { return check_.running() ? kNever : next_sync_; }
  void stop();

  /// Works out which roots overlap. Needed whenever one has moved or gone.
  void find_rivals();

 private:
  struct Result {
    std::vector<std::pair<uint64_t, Survey>> surveys;
    std::optional<std::set<std::string>> mount_points;
  };

  void launch(Background<Result>& job, const std::set<uint64_t>& ids, bool with_watches,
              bool with_mounts);
  void adopt(Root& root, Survey survey);
  void tell_of_absence(const Root& root, int error);
  void settle_in(Root& root);
  void recall(Root& root);
  void compare_mounts(std::set<std::string> mount_points);
  bool wants_mounts() const;

  Workspace& work_;
  Mounts& mounts_;
  Reconciler& reconciler_;
  Background<Result> survey_;
  Background<Result> check_;
  Instant next_sync_ = kNever;
  std::optional<std::set<std::string>> mount_points_;
};

}  // namespace dirwatch
