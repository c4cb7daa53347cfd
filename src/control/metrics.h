#pragma once

#include "control/messages.h"

namespace dirwatch {

/// The status in the text format of Prometheus. No file's name is in it.
std::string metrics_of(const Status& status, WallTime now);

}  // namespace dirwatch
