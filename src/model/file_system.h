#pragma once

#include "sys/file.h"
#include "sys/mount.h"

namespace dirwatch {

/// What a file system can prove. The default is a local one that can prove everything.
struct FileSystem {
  /// What tells a file from another that has taken its name.
  enum class Identity : uint8_t {
    InodeAndBirth,  ///< Both are needed, since ext4 reuses an inode number at once.
    Inode,          ///< Overlayfs gives a file a new birth time when it copies it up.
    None,           ///< FAT makes its inode numbers up, and so may a server or a FUSE daemon.
  };
  enum class Mtimes : uint8_t {
    Fine,
    Seconds,     ///< ext4 with small inodes.
    TwoSeconds,  ///< FAT, and any share that shows no fractions, since FAT may be behind it.
  };

  /// Files can change without this kernel knowing, and any call may wait for a server.
  bool is_remote = false;
  Identity identity = Identity::InodeAndBirth;
  Mtimes mtimes = Mtimes::Fine;
  /// How a poll gets a directory's times. NFS would serve them from its cache for up to a minute.
  /// FUSE fetches them as it looks the name up, so going past its cache would ask twice.
  sys::Cache directory_times = sys::Cache::Use;
  /// On a local disk, NFS means that this machine exports the directory.
  sys::Share share = sys::Share::None;

  /// `sample` is any file or directory on the mount. Nobody can set a ctime, so one without a
  /// fraction shows that the file system keeps none.
  static FileSystem of(sys::MountType type, const sys::FileInfo& sample) {
    const bool has_fractions = nanosecond_part(sample.ctime) != 0;
    const Mtimes local = has_fractions ? Mtimes::Fine : Mtimes::Seconds;
    const Mtimes remote = has_fractions ? Mtimes::Fine : Mtimes::TwoSeconds;
    switch (type) {
      case sys::MountType::Local: return {false, Identity::InodeAndBirth, local};
      case sys::MountType::Overlay: return {false, Identity::Inode, local};
      case sys::MountType::Fat: return {false, Identity::None, Mtimes::TwoSeconds};
      case sys::MountType::Fuse: return {true, Identity::None, remote};
      case sys::MountType::Remote: break;
    }
    return {true, Identity::None, remote, sys::Cache::Bypass};
  }

  bool is_nfs() const { return share == sys::Share::Nfs; }
  bool is_share() const { return is_remote && share != sys::Share::None; }
  bool is_exported() const { return is_nfs() && !is_remote; }
  /// An NFS client trusts a name that it has cached, and would write to a moved file's inode.
  bool needs_new_inode() const { return is_nfs(); }
  /// An SMB server may show the same times for as long as a writer has the file open. If that has
  /// set the size first, as Windows does, only the holes tell that it is still at work.
  bool may_fill_unseen(const sys::FileInfo& info) const {
    constexpr uint64_t kBlock = 4096;
    return share == sys::Share::Smb && info.holes >= kBlock;
  }
  bool inotify_sees_all() const { return !is_remote; }
  /// Whether a lease that is granted shows that nobody is writing the file.
  bool leases_see_writers() const { return !is_remote; }
  /// Whether a file can be recognised under another name, or after a restart.
  bool identities_last() const { return !is_remote && identity != Identity::None; }

  /// For this long after a write, a second write can leave the mtime as it is. Kernels before 6.13
  /// stamp files in ticks of up to 10 ms, and a stamp lags the clock by up to a tick.
  constexpr Duration mtime_step() const {
    return 20ms + (mtimes == Mtimes::Fine ? 0s : mtimes == Mtimes::Seconds ? 1s : 2s);
  }

  bool operator==(const FileSystem&) const = default;
};

}  // namespace dirwatch
