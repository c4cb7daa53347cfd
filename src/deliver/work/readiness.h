#pragma once

#include "deliver/work/check.h"

namespace dirwatch::deliver {

/// Says whether the file and the companions that a job has found may be worked on now. If not, it
/// returns how the task ends. It does no I/O, and notes in the task which of them are guesses and
/// whether an event may be still to come.
///
/// `quiet` is how long earlier looks have shown them all as they are.
Stop why_unready(Task& task, const DeliveryOptions& options, Duration quiet, WallTime now);

}  // namespace dirwatch::deliver
