#pragma once

#include "run/exit_status.h"
#include "run/pipeline.h"

namespace dirwatch {

/// Why a run has ended.
enum class EndReason : uint8_t {
  Signal,
  Duration,
  Timeout,
  Own,  ///< It has got what it was waiting for, or has failed.
  ScanOver,
  ProcessEnded,
  Unless,  ///< A file or a line of --unless has come.
  ReaderGone,
};

/// Whether the end came from outside, at a moment that has nothing to do with the work.
inline bool is_cut_off(EndReason reason) {
  return reason == EndReason::Signal || reason == EndReason::Duration ||
         reason == EndReason::Timeout;
}

/// Whether a run that ends for this reason lacks what it was told to wait for.
bool is_unmet(const Config& config, const Pipeline& pipeline, EndReason reason);

/// Decides the exit status of a run that is over, and says what the run has left undone. `so_far`
/// is the outcome by signals and failures alone.
ExitStatus pass_verdict(const Config& config, const Pipeline& pipeline, EndReason reason,
                        const Outcome& so_far);

/// Adds to a line whose parts stand between semicolons. An empty part is none.
void add_part(std::string& text, const std::string& part);

/// Counts and names the files that are unfinished or wait for a companion. Empty if there are none.
std::string held_files_text(const Pipeline& pipeline);

}  // namespace dirwatch
