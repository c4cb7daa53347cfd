#pragma once

#include "watch/tree/tree.h"

namespace dirwatch {

/// Remembers every mount point that was ever seen, and so sets Directory::mount_gone. An unmounted
/// one looks like an empty directory, and device numbers change from boot to boot, so only this
/// tells a lost mount from deleted files.
class Mounts {
 public:
  explicit Mounts(WatchListener& listener)
      : listener_(listener), points_(listener.recall_mounts()) {}

  /// Whether a place that is on the mount at `mount_point` once lay on another, further down.
  bool check(std::string_view real, const std::string& mount_point);
  /// For a directory that has been listed. Parents must come first.
  void check(Directory& directory, const Listing& listing);
  /// Whether a sub-directory that starts no mount now, or is missing, lay on one that has gone.
  bool was_on_mount(const Directory& directory) const;

  /// Warns, once for each mount, that the files of this directory are being kept.
  void tell_of_loss(const Directory& directory);
  void tell_of_loss(const std::string& path);
  bool any_lost() const { return !told_.empty(); }

 private:
  void remember(const std::string& mount_point);

  WatchListener& listener_;
  std::set<std::string> points_;
  std::set<std::string> told_;
};

}  // namespace dirwatch
