#pragma once

#include "watch/pending/pending_files.h"

namespace dirwatch {

/// What the first half of a rename hands to the second.
struct HalfRename {
  uint32_t cookie = 0;
  bool is_unclosed = false;
  std::optional<Hold::Before> before{};  ///< That of the hold, if it is unclosed.
  bool was_created = false;              ///< And nothing has happened to it since.
  std::optional<Origin> origin{};
};

/// An inotify event, as it concerns the file that has, or had, one name in the tree.
struct FileEvent {
  FileRef file;
  uint32_t mask;
  uint32_t cookie;
  bool was_closed;  ///< The event before it for the same file was a close.
  HalfRename& rename;
};

void apply_file_event(Core& core, PendingFiles& pending, FileEvent event);

}  // namespace dirwatch
