#pragma once

#include "app/config.h"
#include "app/exit_status.h"

namespace dirwatch {

/// Watches and delivers until the run is over. Throws if it cannot start.
Outcome run_session(const Config& config);

}  // namespace dirwatch
