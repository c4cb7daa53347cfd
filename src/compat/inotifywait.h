#pragma once

namespace dirwatch::compat {

/// Behaves as inotifywait 3.22 would with this command line, and returns its exit status.
/// It changes `argv`. Errors are reported in inotifywait's words, not thrown.
int run_inotifywait(int argc, char** argv);

}  // namespace dirwatch::compat
