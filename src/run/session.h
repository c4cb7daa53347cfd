#pragma once

#include "run/config.h"
#include "run/exit_status.h"

namespace dirwatch {

/// Watches and delivers until the run is over. Throws if it cannot start.
Outcome run_session(const Config& config);

}  // namespace dirwatch
