#pragma once

#include "deliver/actions.h"
#include "deliver/exec/job.h"
#include "deliver/work_item.h"

namespace dirwatch::deliver {

/// One attempt at a work item, as a job: check the files, run the command, publish the outputs and
/// dispose of the sources. It leaves each task with a result.
void perform(WorkItem& item, Actions& actions, Worker& worker) noexcept;

}  // namespace dirwatch::deliver
