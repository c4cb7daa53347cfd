#pragma once

#include "watch/finisher.h"

namespace dirwatch {

/// What each inotify event means for one name that is not a directory.
class FileEvents {
 public:
  FileEvents(Workspace& work, Finisher& finisher) : work_(work), finisher_(finisher) {}

  void handle(Directory& directory, std::string_view name, const sys::InotifyEvent& event);
  /// For a name that a directory has had: a file that was known by it may be gone.
  void drop_if_lost(Directory& directory, std::string_view name);

 private:
  struct File {
    Directory& directory;
    std::string_view name;
    std::string path;
  };

  void on_close(File& file);
  void on_moved_to(File& file, uint32_t cookie);
  void on_moved_from(File& file, uint32_t cookie);
  void on_attrib(File& file);
  void arrive(File& file, EventKind kind, const sys::FileInfo& info);
  bool vanished_in_plain_sight(File& file);
  void depart(File& file, EventKind kind);
  sys::FileInfo stat(const File& file);

  Workspace& work_;
  Finisher& finisher_;
  std::optional<uint32_t> moving_while_written_;  ///< The cookie of such a rename.
};

}  // namespace dirwatch
