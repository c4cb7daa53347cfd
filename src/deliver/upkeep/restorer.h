#pragma once

#include "deliver/work/actions.h"

namespace dirwatch::deliver {

/// For IfGrown, the file's stamp is the one that it and its companions had together.
enum class Restore : bool { Always, IfGrown };

/// Brings a file back with its companions from the destination that it was moved to, and returns it
/// under the name that it then has. The result has a stamp only if it is still the version that was
/// moved. Failures throw.
std::optional<Change> restore(JobContext& job, const Change& file, const std::string& moved_to,
                              Restore when);

}  // namespace dirwatch::deliver
