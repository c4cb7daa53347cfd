#pragma once

#include "deliver/files/source.h"

namespace dirwatch::deliver {

/// Proof, for any dirwatch, that one version of a file has been handled: an empty file beside it.
/// A file whose move has failed has one, and so has a hidden name that says more than "give it
/// back".
///
/// Whoever can write in the directory can choose any name, and rename dirwatch's own files. So a
/// seal counts by what only dirwatch's user can give it: its owner, the sticky bit, which no copy
/// of a user's file gets, and the fraction of a second in its mtime, which is worked out from the
/// file that it vouches for. The seconds are true, so that a clean-up by age leaves a seal alone.
struct Seal {
  enum class Verdict : bool { Succeeded, Failed };

  /// Stands for one version under one name.
  static uint32_t key_of(std::string_view name, const Stamp& stamp);

  /// `home` is the file's own name, and `inode` the details of the file or folder itself.
  Seal(const Place& home, uint32_t key, const sys::FileInfo& inode, const FileSystem& file_system,
       Verdict verdict);

  /// Without a seal, the worst that can happen is a second run. So a failure to make one is none.
  /// Returns false if it has only renewed one.
  bool make() const;
  /// When it was made, if it is there and dirwatch made it. Throws if it cannot look.
  std::optional<WallTime> made_at() const;

  Place place;
  uint32_t key;
  WallTime mark;
};

/// The seal that says that the version which `source` has seen has succeeded. `at` is where
/// that is now, if not at `home`.
Seal seal_of(const Place& home, const Source& source, const Place* at = nullptr);

}  // namespace dirwatch::deliver
