#pragma once

#include "model/file_system.h"
#include "sys/file.h"

namespace dirwatch {

using sys::FileType;

/// The mtime step of a file system with fine mtimes.
constexpr Duration kStampTick = FileSystem{}.mtime_step();

/// One version of a file. Compared for equality only: clocks step back, and copies arrive with old
/// mtimes. ctime is left out because chmod and rename change it.
struct Stamp {
  /// As much as FileSystem::Identity allows, in one number: 0 for nothing, 32 bits for the inode
  /// alone, and a hash of 64 bits for inode and birth time. State files hold these numbers.
  uint64_t identity = 0;
  int64_t size = -1;  ///< Negative when the file was gone before it could be looked at.
  WallTime mtime{};

  static Stamp of(const sys::FileInfo& info, const FileSystem& file_system = {}) {
    if (info.error != 0) return {};
    Stamp stamp{0, static_cast<int64_t>(info.size), info.mtime};
    if (!file_system.identities_last()) return stamp;
    const auto birth = static_cast<uint64_t>(info.birth.time_since_epoch().count());
    stamp.identity = file_system.identity == FileSystem::Identity::Inode
                         ? info.inode % UINT32_MAX + 1
                         : (info.inode * 0x9e3779b97f4a7c15U) ^ birth;
    return stamp;
  }

  bool known() const { return size >= 0; }
  int64_t size_or_zero() const { return known() ? size : 0; }

  /// Whether the identities prove that these are two files. Identities of two forms prove nothing:
  /// a state of format 1 has birth times in those of overlayfs.
  bool is_other_file(const Stamp& other) const {
    return identity != other.identity && identity != 0 && other.identity != 0 &&
           (identity > UINT32_MAX) == (other.identity > UINT32_MAX);
  }

  /// Whether they prove that this is one file. An inode number alone may have been used again, so
  /// then the size and mtime have to agree too.
  bool is_surely_same_file(const Stamp& other) const {
    return identity != 0 && identity == other.identity &&
           (identity > UINT32_MAX || same_version(other));
  }

  bool same_but_for_mtime(const Stamp& other) const {
    return known() && size == other.size && !is_other_file(other);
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
