#pragma once

#include "deliver/work/check.h"

namespace dirwatch::deliver {

// The last step of a job takes the files whose command is over out of their directories, or leaves
// word that only this is still to do.

/// Moves or deletes the task's sources. If they turn out to have changed, it ends the report so.
/// Failures throw.
void take_away(JobContext& job, Task& task, Seal::Verdict verdict);
/// For a file that has succeeded and stays. If it is the last of its marker, that is copied, or
/// set aside if one of the files has failed.
void close_set(JobContext& job, Task& task);
/// For each task at the end of the job. If only its move or deletion has failed, it makes sure
/// that neither this dirwatch nor another runs the command again.
void leave_proof(JobContext& job, Task& task);

}  // namespace dirwatch::deliver
