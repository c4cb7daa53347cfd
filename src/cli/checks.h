#pragma once

#include "cli/options.h"

namespace dirwatch {

// Each throws if options, good by themselves, do not go together.

void check_send(const CommandLine& line, const Config& config, Verb verb);
void check_list(const CommandLine& line);
void check_run(const CommandLine& line, const Config& config);

}  // namespace dirwatch
