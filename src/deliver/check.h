#pragma once

#include "deliver/actions.h"
#include "deliver/files/claim.h"
#include "deliver/work_item.h"

namespace dirwatch::deliver {

/// What a job holds on to for one task.
struct Checked {
  std::vector<Source> sources;  ///< The file, and the companions that go where it goes.
  std::unique_ptr<Claim> claim;
};

/// The look just before the work: whether the file is still there, finished, complete and ours.
/// If not, it sets the task's result. Throws if it cannot look.
Checked check(Task& task, const Actions& actions, Resolver& resolver, bool may_watch);

}  // namespace dirwatch::deliver
