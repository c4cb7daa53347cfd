#pragma once

#include "watch/pending/pending_files.h"

namespace dirwatch {

/// What each inotify event means for one name that is not a directory.
class FileEvents {
 public:
  FileEvents(Core& core, PendingFiles& pending) : core_(core), pending_(pending) {}

  /// `was_closed` is whether the event before it for the same file was a close.
  void handle(Directory& directory, std::string_view name, const sys::InotifyEvent& event,
              bool was_closed);
  /// A directory has had this name. A file that was known by it is removed, unless the two were
  /// exchanged, which only the disk can tell. A directory that is known by it has the event itself.
  void drop_if_lost(Directory& directory, std::string_view name, uint32_t mask);

 private:
  /// What the first half of a rename hands to the second.
  struct Move {
    uint32_t cookie = 0;
    bool is_unclosed = false;
    std::optional<Hold::Before> before{};  ///< That of the hold, if it is unclosed.
    bool was_created = false;              ///< And nothing has happened to it since.
    std::optional<Origin> origin{};
  };

  void on_modify(const FileRef& file, bool was_closed);
  void on_moved_to(FileRef& file, uint32_t cookie, bool was_closed);
  void on_moved_from(FileRef& file, uint32_t cookie);
  void note_origin(const FileRef& file, const Hold* hold);
  void on_attrib(FileRef& file);
  void note_status(const FileRef& file, const FileEntry& entry, const sys::FileInfo& info);
  void arrive(FileRef& file, EventKind kind, LastSeen last_seen, const sys::Probe& probe,
              const std::optional<Origin>& origin = {});
  bool is_absence_explained(FileRef& file);
  void depart(FileRef& file, EventKind kind);

  Core& core_;
  PendingFiles& pending_;
  Move move_;
};

}  // namespace dirwatch
