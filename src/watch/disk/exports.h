#pragma once

#include <map>
#include <mutex>
#include <string>

#include "sys/file.h"

namespace dirwatch {

/// The directories that this machine lets NFS clients write in. Any thread may ask.
///
/// They are known by their inodes, since an export is often a bind mount of the directory that is
/// watched. None is ever forgotten: the table is empty while the server restarts, and the uploads
/// that were under way go on afterwards.
class Exports {
 public:
  explicit Exports(std::string table = "/var/lib/nfs/etab") : table_(std::move(table)) {}

  /// Whether the directory is the top of an export.
  bool starts_at(const sys::FileInfo& directory);
  /// Whether the path leads to an export, or to anything in one.
  bool cover(const std::string& path);

 private:
  /// Reads the table, at most once a second. The mutex is held.
  void refresh();

  const std::string table_;
  std::mutex mutex_;
  Instant next_read_;
  /// By device and inode: whether the mounts below it are exported too.
  std::map<std::pair<uint64_t, uint64_t>, bool> tops_;
};

}  // namespace dirwatch
