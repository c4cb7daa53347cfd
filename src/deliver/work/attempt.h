#pragma once

#include "deliver/exec/job.h"
#include "deliver/work/actions.h"
#include "deliver/work/order.h"

namespace dirwatch::deliver {

/// One attempt at a work item, as a job: check the files, run the command, publish the outputs and
/// dispose of the sources. It ends each report.
void perform(WorkItem& item, Actions& actions, Worker& worker);

}  // namespace dirwatch::deliver
