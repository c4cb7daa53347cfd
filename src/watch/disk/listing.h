#pragma once

#include <map>
#include <set>

#include "model/change.h"
#include "model/file_table.h"
#include "model/scope.h"
#include "watch/disk/link.h"

namespace dirwatch {

/// One version of a directory's list of names: a hash of its times. 0 is no version.
enum class DirectoryStamp : uint64_t { None };

DirectoryStamp directory_stamp(const sys::FileInfo& info, const FileSystem& file_system);

/// What earlier listings found in a polled directory, so that the next one can do less.
struct Baseline {
  /// While the directory has this stamp, the files in `files` are taken as unchanged.
  DirectoryStamp stamp = DirectoryStamp::None;
  /// Without it, a directory that has `stamp` is not read at all, and gets no listing.
  std::optional<FileTable> files{};
  uint64_t names = 0;  ///< As in the last listing, if that lacked none.
};

/// What is common to all directories of one subtree.
struct CrawlTarget {
  uint64_t root = 0;  ///< The Root's id.
  std::shared_ptr<const Scope> scope;
  size_t below_at = 0;  ///< Where, in a path, the part below the PATH starts.
  std::string path;     ///< A directory, ending in a slash, or a PATH that is a file.
  EventKind arrival = EventKind::Existing;
  bool is_all_news = false;  ///< Each file that is found is to be reported.

  // The rest is about the directory at `path` alone.
  /// Files that are always looked at, past any cache, and that get `details`.
  std::set<std::string, std::less<>> closely{};
  /// On SMB, the reported files that may be young enough to be opened, which they need not be.
  std::map<std::string, Stamp, std::less<>> recent{};
  FileSystem file_system{};  ///< As last seen.
  Baseline baseline{};
  uint64_t device = 0;  ///< Given by a poll, which spares the server the question of its type.
  std::shared_ptr<const Detour> detour{};  ///< The last symlink on the way to it.
  bool has_links = false;                  ///< Its own times say nothing of where those lead.
  /// If there are any, the listing is of these names alone.
  std::set<std::string, std::less<>> only{};
};

/// One directory as it was found.
struct Listing {
  const CrawlTarget* target = nullptr;
  std::string prefix;        ///< The path, ending in a slash.
  bool is_from_scan = true;  ///< If not, it is from a poll.
  bool opened = false;
  int error = 0;  ///< In an opened directory, it means that the listing lacks something.
  int watch = 0;  ///< The watch descriptor, minus the errno value, or 0 if none was wanted.
  uint64_t device = 0;
  /// With files that are linked or mounted from elsewhere, this promises no more than each of
  /// their mounts does, and `own_file_system` is the directory's.
  FileSystem file_system{};
  std::optional<FileSystem> own_file_system{};
  bool is_partial = false;  ///< It has only the names that its target asks for.
  bool starts_mount = false;
  bool has_long_paths = false;  ///< Names were skipped because their paths pass PATH_MAX.
  /// Names may have come or gone while they were read; btrfs, for one, then skips a file that is
  /// replaced. A local disk is not asked until proves_gone() needs to know.
  bool may_skip_names = false;
  mutable std::optional<bool> has_changed{};
  WallTime time{};                              ///< When it was opened.
  DirectoryStamp stamp = DirectoryStamp::None;  ///< From before it was read.
  bool is_stamp_young = false;                  ///< A further change could leave it as it is.
  uint64_t names = 0;  ///< On a remote mount, a digest of all that were read.
  FileTable files{};
  std::vector<std::string> subdirectories{};
  std::vector<std::string> own_names{};  ///< The private names of some dirwatch, which are skipped.
  std::vector<WatchedName> ignore_watches{};
  std::shared_ptr<const Detour> detour{};  ///< The last symlink on the way to it.
  std::map<std::string, Link, std::less<>> links{};
  std::set<std::string> mounted_files{};  ///< The files that are mount points.
  /// For the files that the target or the plan asks for.
  std::map<std::string, sys::Probe, std::less<>> details{};

  /// The part of `prefix` that a Scope is asked about.
  std::string below() const { return prefix.substr(target->below_at - 1); }
  /// Whether it is of the very place that its target names.
  bool is_of_target() const { return prefix.size() <= target->path.size(); }
  bool looks_closely_at(std::string_view name) const {
    return is_of_target() && target->closely.contains(name);
  }
  bool covers(std::string_view name) const { return !is_partial || target->only.contains(name); }
  /// All the files of a directory are judged alike. So one from a mount that proves less lowers
  /// that for all. Returns whether it has.
  bool weaken_to(const FileSystem& other);
  /// Moves its files into `table`, in place of all that it covers, and returns those.
  FileTable replace(FileTable& table);
  /// Whether a name that the listing lacks is really gone. If in doubt, a local disk is asked. A
  /// remote one is not, since this is for the event loop; there a later listing has to tell.
  bool proves_gone(Kernel& kernel, std::string_view name, bool is_directory) const;
};

}  // namespace dirwatch
