#pragma once

#include "model/stamp.h"

namespace dirwatch {

/// Stands for a mode and owner that were never looked at. No file has these permissions.
constexpr sys::Access kUnknownAccess{.permissions = UINT32_MAX};

/// What a stamp leaves out. It is kept only for the options that ask about it.
struct FileStatus {
  WallTime ctime{};  ///< The epoch if it is not known.
  sys::Access access = kUnknownAccess;
  sys::Access reported = kUnknownAccess;  ///< As the user, or the state, last had it.

  bool known() const { return access != kUnknownAccess; }
  void update(const sys::FileInfo& info) {
    if (info.error != 0) return;
    ctime = info.ctime;
    access = info.access();
  }
};

/// The greatest difference between two looks at one name.
enum class Difference : uint8_t {
  None,
  Ctime,  ///< A chmod, a new link, or new bytes under the old size and mtime.
  Mtime,
  Size,  ///< Or the earlier look found nothing.
  File,  ///< Another file has taken the name.
};

/// The ctimes count only if both are known.
inline Difference compare(const Stamp& before, const Stamp& now, WallTime ctime_before = {},
                          WallTime ctime_now = {}) {
  if (before.is_other_file(now)) return Difference::File;
  if (!before.same_but_for_mtime(now)) return Difference::Size;
  if (before.mtime != now.mtime) return Difference::Mtime;
  const bool are_known = ctime_before != WallTime{} && ctime_now != WallTime{};
  return are_known && ctime_before != ctime_now ? Difference::Ctime : Difference::None;
}

}  // namespace dirwatch
