#pragma once

#include <map>
#include <tuple>

#include "model/file_table.h"
#include "watch/options.h"

namespace dirwatch {

/// The reported files that have lately left their names. One that turns up unchanged under another
/// name was renamed, whether or not an event said so.
class Departed {
 public:
  struct File {
    std::string path;
    sys::Access access = kUnknownAccess;
    Instant left_at{};
  };

  /// Under its new name, a file may first have to settle, or to be seen by two polls.
  explicit Departed(const WatchOptions& options)
      : lifetime_(5s + options.local_wait() + 3 * options.poll_interval +
                  options.stat_filter.min_age.value_or(0s)) {}

  void add(const FileEntry& entry, File file) {
    if (entry.stamp.identity != 0) files_.emplace(key_of(entry.type, entry.stamp), std::move(file));
  }

  /// What this version was known as. The path is empty if it is none of these.
  File take(FileType type, const Stamp& stamp) {
    const auto found = files_.extract(key_of(type, stamp));
    return found ? std::move(found.mapped()) : File();
  }

  /// Forgets each file between one and two lifetimes after it has left.
  void expire(Instant now) {
    if (now < next_sweep_) return;
    next_sweep_ = now + lifetime_;
    std::erase_if(files_, [&](const auto& it) { return it.second.left_at + lifetime_ < now; });
  }

 private:
  using Key = std::tuple<uint64_t, int64_t, WallTime>;

  /// A directory changes with its content, so it is known by its identity alone.
  static Key key_of(FileType type, const Stamp& stamp) {
    if (type == FileType::Directory) return {stamp.identity, -1, {}};
    return {stamp.identity, stamp.size, stamp.mtime};
  }

  const Duration lifetime_;
  std::multimap<Key, File> files_;
  Instant next_sweep_;
};

}  // namespace dirwatch
