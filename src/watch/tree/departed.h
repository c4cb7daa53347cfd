#pragma once

#include <map>
#include <optional>
#include <tuple>

#include "model/file_table.h"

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

  void add(const FileEntry& entry, File file) {
    if (const auto key = key_of(entry.type, entry.stamp)) files_.emplace(*key, std::move(file));
  }

  /// What this version was known as. The path is empty if it is none of these.
  File take(FileType type, const Stamp& stamp) {
    const auto key = files_.empty() ? std::nullopt : key_of(type, stamp);
    const auto found = key ? files_.find(*key) : files_.end();
    return found == files_.end() ? File() : std::move(files_.extract(found).mapped());
  }

  /// Forgets each file between one and two lifetimes after it has left.
  void expire(Instant now, Duration lifetime) {
    if (now < next_sweep_) return;
    next_sweep_ = now + lifetime;
    std::erase_if(files_, [&](const auto& it) { return it.second.left_at + lifetime < now; });
  }

 private:
  using Key = std::tuple<uint64_t, int64_t, WallTime>;

  /// A directory changes with its content, so it is known by its identity alone.
  static std::optional<Key> key_of(FileType type, const Stamp& stamp) {
    if (stamp.identity == 0) return std::nullopt;
    if (type == FileType::Directory) return Key{stamp.identity, -1, {}};
    return Key{stamp.identity, stamp.size, stamp.mtime};
  }

  std::multimap<Key, File> files_;
  Instant next_sweep_;
};

}  // namespace dirwatch
