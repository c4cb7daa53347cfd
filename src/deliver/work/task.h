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

// The steps that attempt.cpp takes a task through. Failures throw.

// In check.cpp and readiness.cpp.
/// The look just before the work: whether the file is still there, complete, ours, finished, not
/// yet handled, and safe to hand over. If not, it ends the task's report.
void check(JobContext& job, Task& task, Claims& claims, bool may_watch);
/// Says whether the file and the companions that the check has found may be worked on now. It does
/// no I/O, and notes in the task which of them are guesses and whether an event may be still to
/// come. `quiet` is how long earlier looks have shown them all as they are.
Stop why_unready(Task& task, const DeliveryOptions& options, Duration quiet, WallTime now);

// In publisher.cpp: the outputs are made, and get their names in --output-dir.
/// The task's output, as it would be where it belongs.
Change wanted_output(JobContext& job, const Task& task);
/// Fills the task's contents with copies of the file and its companions, but for markers.
void copy_sources(JobContext& job, Task& task);
/// Renames the contents into place, if there are any. The task is then handled.
void publish(JobContext& job, Task& task);
/// For a companion that has served its last file. A marker says that a whole directory is there,
/// so it is copied only now. Returns whether it may leave.
bool release(JobContext& job, const Task& task, Source& companion);

// In disposal.cpp: the files whose command is over leave their directories, or word is left that
// only this is still to do.
/// Moves or deletes the task's sources. If they turn out to have changed, it ends the report so.
void take_away(JobContext& job, Task& task, Seal::Verdict verdict);
/// For a file that has succeeded and stays. If it is the last of its marker, that is copied, or
/// set aside if one of the files has failed.
void close_set(JobContext& job, Task& task);
/// For each task at the end of the job. If only its move or deletion has failed, it makes sure
/// that neither this dirwatch nor another runs the command again.
void leave_proof(JobContext& job, Task& task);

// In plan.cpp, for --dry-run.
/// The lines for a task that has passed its check: what would be run, made, moved and deleted.
std::string plan_for(JobContext& job, const Task& task);
/// One such line.
std::string plan_line(std::string_view action);

}  // namespace dirwatch::deliver
