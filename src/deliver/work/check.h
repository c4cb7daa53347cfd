#pragma once

#include "deliver/files/claim.h"
#include "deliver/work/actions.h"
#include "deliver/work/order.h"

namespace dirwatch::deliver {

/// One order on its way through a job, with all that the job holds on to for it.
struct Task {
  const Order& order;
  Report& report;
  std::vector<Source> sources{};       ///< The file, and the companions that may go where it goes.
  std::vector<CompanionUse> uses{};    ///< Of all its companions.
  std::unique_ptr<Handled> handled{};  ///< Once its command is over.
  /// What is made of each for --output-dir, by its number as a companion.
  std::map<uint32_t, std::unique_ptr<TemporaryFile>> contents{};
  std::vector<Place> outputs{};  ///< Their new names, until those are synced.

  bool is_open() const { return report.as<Report::Open>() != nullptr; }
  /// Made when it is first needed.
  Moves& moves() const {
    return *(report.moves ? report.moves : report.moves = std::make_unique<Moves>());
  }
};

/// What a step of the check says of a task: how it ends, or nothing if the next step is to be
/// taken.
using Stop = std::optional<Report::Ending>;

/// How things stand for one of its companions, once the task has had its last run.
inline auto standing_of(JobContext& job, const Task& task, const Source& companion) {
  const Place home = job.resolver.source(task.report.file);
  return job.actions.companion_users.standing_of(companion, task.sources.front(), home);
}

/// The look just before the work: whether the file is still there, complete, ours, finished, not
/// yet handled, and safe to hand over. If not, it ends the task's report. Throws if it cannot look.
void check(JobContext& job, Task& task, Claims& claims, bool may_watch);

}  // namespace dirwatch::deliver
