#pragma once

#include "deliver/upkeep/failures.h"
#include "deliver/upkeep/work_queue.h"

namespace dirwatch::deliver {

/// Deals with what lies in the destinations. It brings files back for `retry`, and looks from time
/// to time whether the failed files and the mounts are still there.
class Archive {
 public:
  Archive(const std::shared_ptr<Actions>& actions, const std::shared_ptr<sys::Executor>& executor,
          DeliveryListener& listener, Failures& failures)
      : actions_(*actions),
        listener_(listener),
        failures_(failures),
        returns_(actions, executor),
        looks_(actions, executor) {}

  /// Returns false if that file is on its way back already.
  bool bring_back(Change file, const std::string& moved_to);
  /// For a guess that an older state holds. The file comes back if it has grown where it was moved.
  void add_recorded(const Guess& guess);

  void start(Instant now);
  /// Returns the files that are back, under the names that they now have.
  std::vector<Change> collect(Instant now);
  void close(bool interrupts);

  Instant next_step() const;
  bool running() const { return returns_.running() || (looks_.running() && !has_looked_); }
  bool is_bringing_back() const { return returns_.running(); }
  /// Whether it has something to do that the run should not end without.
  bool busy() const { return returns_.size() > 0 || (!has_looked_ && next_look() != kNever); }
  /// Says which mount of a destination was gone at the last look; empty if none was.
  const std::string& lost_mount() const { return lost_mount_; }

 private:
  struct Return {
    std::string path;  ///< Where it lies.
    Change file;
    bool only_if_grown = false;

    // What the job has found.
    std::optional<Change> returned{};
    bool is_gone = false;
  };

  struct Look {
    std::string path;  ///< Of a failed file, or of a destination.
    bool is_destination = false;

    // What the job has found.
    bool is_gone = false;
    std::string lost_mount{};
  };

  static void perform(Return& item, WorkQueue<Return>::Tools& tools);
  static void look(Look& item, WorkQueue<Look>::Tools& tools);
  Instant next_look() const;

  const Actions& actions_;
  DeliveryListener& listener_;
  Failures& failures_;
  WorkQueue<Return> returns_;
  WorkQueue<Look> looks_;
  bool has_looked_ = false;  ///< At all the failures of earlier runs.
  bool is_closed_ = false;
  Instant looked_at_{};
  std::string cursor_;  ///< The last place that was looked at.
  std::string lost_mount_;
};

}  // namespace dirwatch::deliver
