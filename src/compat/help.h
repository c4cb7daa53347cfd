#pragma once

namespace dirwatch::compat {

/// Prints this mode's options, events and exit codes on stdout.
void print_help();

}  // namespace dirwatch::compat
