#pragma once

#include "run/exit_status.h"

namespace dirwatch {

/// Does what a command line asks for: prints a text, sends requests, lists a state, or runs.
/// Throws, with one line for the user, if the arguments make no sense.
Outcome obey_arguments(int argc, char** argv);

}  // namespace dirwatch
