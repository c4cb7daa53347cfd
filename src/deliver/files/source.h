#pragma once

#include <algorithm>
#include <functional>

#include "deliver/files/place.h"
#include "model/change.h"

namespace dirwatch::deliver {

using FileVisitor = std::function<void(const Place&, const sys::Probe&)>;

/// A file's details and its writer, as far as that can be known. For a directory they are those
/// of all that it holds: the total size, the latest times, and as the inode a digest.
/// `inside` is told of each name in it, after the names below that.
sys::Probe look_at(const Place& place, const Change& file, const FileVisitor& inside = {});

/// The share of a folder's sub-directories in that digest.
uint64_t digest_of_directories(const Place& folder, const Change& file);

/// Stands for a stamp, in every build and on every machine.
uint64_t digest_of(const Stamp& stamp);
/// Stands for a version, and for all that the same file may grow into.
uint64_t open_ended_digest_of(const Stamp& stamp);
/// Whether a digest of either kind stands for this version.
bool is_vouched_for(const Stamp& stamp, uint64_t digest);

/// One stamp for a file and its companions.
template <typename Members, typename InfoOf = std::identity>
Stamp combined_stamp(const Members& members, InfoOf info_of = {}) {
  Stamp stamp{.size = 0, .mtime = WallTime::min()};
  for (const auto& member : members) {
    stamp.size += static_cast<int64_t>(std::invoke(info_of, member).size);
    stamp.mtime = std::max(stamp.mtime, std::invoke(info_of, member).mtime);
  }
  return stamp;
}

/// What a second look shows of a file that has kept its inode and its size.
struct WriteSigns {
  uint32_t events = 0;           ///< None, if it is not watched or they were lost.
  bool has_lost_events = false;  ///< While a write could still share its mtime.
  bool has_lease = false;
  bool has_new_mtime = false;
  bool is_mtime_chosen = false;  ///< It differs from the ctime. A write gives both one value.

  bool has(uint32_t mask) const { return (events & mask) != 0; }
  /// Whether the bytes have to be taken as new. Otherwise the file may be deleted.
  bool show_a_write() const;
};

/// The version of a file, or of a whole folder, that is being worked on.
struct Source {
  enum class Condition : uint8_t { Same, Rewritten, Replaced, Gone };

  Change file;
  sys::Probe seen{};
  uint32_t companion = 0;  ///< Which one it is, from 1; 0 for the file itself.
  bool is_guess = false;
  std::unique_ptr<FileWatch> watch{};
  WallTime guarded_at{};
  bool was_renamed = false;  ///< Between the last two looks, as far as its watch can tell.

  Stamp stamp() const { return Stamp::of(seen.info, file.file_system); }
  /// Makes sure that any later write will show. Returns how long it must first have been quiet
  /// for that, or nothing if it has changed already.
  std::optional<Duration> guard(const Place& place, bool may_watch);
  /// Takes another look. Setting the mtime is no rewrite, where inotify can tell.
  Condition compare(const Place& place);
  /// After a failed move, the next try goes by the stamp alone. So this waits until no write can
  /// share that stamp, and returns whether none has.
  bool outlasts_its_step(FileOps& files) const;
  /// When the version that was seen was written. The ctime will not do, since a rename sets that.
  WallTime written_at() const { return std::max(seen.info.birth, seen.info.mtime); }
};

/// Whatever is at a place on the file system of `like`. This opens no file.
Source glance_at(const Place& place, Change like);

/// Whether a file has come or been written at that time or later. The ctime will not do, since a
/// rename sets that. An mtime after the ctime is from a clock that is ahead, and proves nothing.
inline bool is_written_since(const sys::FileInfo& file, WallTime time) {
  return std::max(file.birth, file.mtime) >= time && file.mtime <= file.ctime;
}

}  // namespace dirwatch::deliver
