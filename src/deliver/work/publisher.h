#pragma once

#include "deliver/work/check.h"

namespace dirwatch::deliver {

// These make a task's outputs, and give them their names in --output-dir. Failures throw.

/// The task's output, as it would be where it belongs.
Change wanted_output(JobContext& job, const Task& task);
/// Fills the task's contents with copies of the file and its companions, but for markers.
void copy_sources(JobContext& job, Task& task);
/// Renames the contents into place, if there are any. The task is then handled.
void publish(JobContext& job, Task& task);
/// For a companion that has served its last file. A marker says that a whole directory is there,
/// so it is copied only now. Returns whether it may leave.
bool release(JobContext& job, const Task& task, Source& companion);

}  // namespace dirwatch::deliver
