#pragma once

#include "model/change.h"

namespace dirwatch {

/// The event as one JSON object. An empty `label` means that there are no batches.
std::string json_record(const Change& event, std::string_view label, bool nanoseconds,
                        bool on_terminal);

}  // namespace dirwatch
