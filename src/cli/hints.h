#pragma once

#include "cli/options.h"

namespace dirwatch {

/// Warns of what is allowed but can hardly be meant, and shows the form that works. A sound use
/// gets no warning.
void give_hints(const CommandLine& line, const Settings& settings);

}  // namespace dirwatch
