#pragma once

#include "deliver/work/actions.h"

namespace dirwatch::deliver {

/// Sends a hidden set to the destination for its verdict, by renaming it or by copying and
/// discarding it. A move that a crash has cut short goes on from where it was. All the members
/// arrive, under matching names, or none does. Failures throw, with the set still hidden.
void send(JobContext& job, HiddenSet& set, Moves& moves);

}  // namespace dirwatch::deliver
