#pragma once

#include "model/file_system.h"
#include "sys/file.h"

namespace dirwatch {

using sys::FileType;

/// Kernels before 6.13 stamp files in ticks of up to 10 ms, and a stamp lags the clock by up to a
/// tick. Until it is this old, a second write can leave it unchanged.
constexpr Duration kStampTick = 20ms;

/// One version of a file. Compared for equality only: clocks step back, and copies arrive with old
/// mtimes. ctime is left out because chmod and rename change it.
struct Stamp {
  /// Inode number and birth time in one, since ext4 reuses a number at once. 0 on remote mounts,
  /// whose numbers may not last.
  uint64_t identity = 0;
  int64_t size = -1;  ///< Negative when the file was gone before it could be looked at.
  WallTime mtime{};

  static Stamp of(const sys::FileInfo& info, const FileSystem& file_system = {}) {
    if (info.error != 0) return {};
    const auto birth = static_cast<uint64_t>(info.birth.time_since_epoch().count());
    return {file_system.is_remote ? 0 : (info.inode * 0x9e3779b97f4a7c15U) ^ birth,
            static_cast<int64_t>(info.size), info.mtime};
  }

  bool known() const { return size >= 0; }
  int64_t size_or_zero() const { return known() ? size : 0; }

  bool same_but_for_mtime(const Stamp& other) const {
    return known() && size == other.size &&
           (identity == other.identity || identity == 0 || other.identity == 0);
  }

  bool same_version(const Stamp& other) const {
    return same_but_for_mtime(other) && mtime == other.mtime;
  }

  /// Whether the mtime is less than `span` away from `now`, on either side.
  bool modified_within(Duration span, WallTime now) const {
    return known() && mtime > now - span && mtime < now + span;
  }
};

}  // namespace dirwatch
