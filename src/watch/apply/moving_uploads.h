#pragma once

#include "watch/pending/pending_files.h"

namespace dirwatch {

/// Carries the files that are being written across a rename of a directory above them.
///
/// Such a directory leaves the tree and is scanned under its new name. Where there is no lease,
/// that scan cannot tell which files are unfinished, so their holds are taken along. So are the
/// watches of their directories, since a close could otherwise fall between the old watch and the
/// new.
class MovingUploads {
 public:
  MovingUploads(Core& core, PendingFiles& pending) : core_(core), pending_(pending) {}

  // For the two halves of a rename, which have the same cookie. With --follow, each half comes once
  // for each path to the directory.
  void on_leaving(Directory& top, uint32_t cookie);
  void on_arriving(Directory& top, uint32_t cookie);
  /// Tells that a second half has been handled on all its paths.
  void on_arrived(uint32_t cookie) {
    if (cookie == cookie_) clear();
  }
  void clear();

 private:
  struct Watch {
    int wd;
    FileSystem file_system;
  };

  Core& core_;
  PendingFiles& pending_;
  uint32_t cookie_ = 0;
  // The files, and the directories on the way to them, by their paths below the one that moves.
  std::map<std::string, std::optional<Hold::Before>> uploads_;
  std::map<std::string, Watch> directories_;
};

}  // namespace dirwatch
