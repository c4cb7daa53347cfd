#pragma once

#include "watch/pending/pending_files.h"

namespace dirwatch {

/// What the first half of a rename hands to the second.
struct HalfRename {
  uint32_t cookie = 0;
  LastSeen unclosed =
      LastSeen::Nothing;                 ///< Created or Written, if that is the last that was seen.
  std::optional<Hold::Before> before{};  ///< That of the hold, if it was written.
  std::optional<Origin> origin{};
};

/// Does what an event means for the file that has, or had, one name in the tree. `was_closed` is
/// whether the event before it for the same file was a close.
void apply_file_event(Core& core, PendingFiles& pending, FileRef file,
                      const sys::InotifyEvent& event, bool was_closed, HalfRename& rename);

}  // namespace dirwatch
