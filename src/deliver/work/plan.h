#pragma once

#include "deliver/work/check.h"

namespace dirwatch::deliver {

/// One line of what --dry-run prints.
std::string plan_line(std::string_view action);

/// The lines for a task that has passed its check: what would be run, made, moved and deleted.
std::string plan_for(JobContext& job, const Task& task);

}  // namespace dirwatch::deliver
