#pragma once

#include "watch/tree/departed.h"
#include "watch/tree/rename_buffer.h"
#include "watch/tree/rescan_queue.h"

namespace dirwatch {

/// Turns a change of the tree into a Change, and decides whether the user is to see it.
class Reporter {
 public:
  Reporter(const WatchContext& context, Tree& tree, RescanQueue& rescans)
      : renames(context), context_(context), tree_(tree), rescans_(rescans) {}

  /// Enters a finished file in the tree, as `info` shows it, and announces it if it is news. The
  /// file's path is used up.
  void arrived(FileRef& file, const Arrival& arrival, FileType type, const sys::FileInfo& info);
  /// Announces the version that `entry` holds, and then any new mode or owner.
  void added(FileRef& file, FileEntry& entry, const Arrival& arrival, int64_t former_size = 0);
  /// Takes the version that `entry` holds as known, with no word to the user.
  void absorbed(Directory& directory, FileEntry& entry);
  /// Whether the mode or owner of a known file is not the one that was last passed on.
  bool has_new_access(const FileTable& files, const FileEntry& entry) const;
  /// Passes that on, if it is so. Under its PATH's ScanMode::Absorb the user hears nothing of it.
  void new_access(Directory& directory, const FileEntry& entry);
  /// Tells that an unfinished file has been written, and now has this stamp and status.
  void writing(const FileRef& file, const Stamp& stamp, const FileStatus& status);
  /// Gives an announced file the mtime that was set on it afterwards.
  void retimed(const FileRef& file, FileEntry& entry, const sys::FileInfo& info);
  /// Under its PATH's ScanMode::Absorb, a removal becomes part of the baseline. Any directory of
  /// that PATH will do for `file`, whose path is used up.
  void removed(FileRef file, const FileEntry& entry, EventKind kind,
               const sys::Access& access = kUnknownAccess);
  /// Notes that a known file has left its name, so that it counts as renamed if it turns up.
  void departed(const FileRef& file, const FileEntry& entry, const sys::Access& access);
  void forget_old_departures() { departed_.expire(context_.now); }

  /// A companion stands for its file, so no rule of size, age or novelty may hide it.
  bool is_companion(const Directory& directory, std::string_view name) const;
  /// Whether a file that --newer has passed over is selected now, by a new ctime alone.
  bool has_become_newer(const FileEntry& entry, WallTime former_ctime, WallTime ctime) const {
    const StatFilter& filter = options_.stat_filter;
    return !entry.standing.is_announced() && filter.is_too_early(former_ctime) &&
           !filter.is_too_early(ctime);
  }
  /// Whether a file that was known as `before` counts as unchanged for --compare mtime.
  bool is_alike(const Directory& directory, std::string_view name, const FileEntry& before,
                const Stamp& now) const;

  void private_name(const Directory& directory, std::string_view name, EventKind kind);
  void note_long_path(Directory& directory);

  RenameBuffer renames;

 private:
  /// Why a file that is found at that time is not for the user, by size or age; empty if it is.
  /// --min-age does not count here, since it only makes a file wait.
  std::string_view why_unwanted(const FileTable& files, const FileEntry& entry, WallTime found_at,
                                bool was_seen_written = false) const;
  Change change_for(const Directory& directory, const FileEntry& entry, std::string path,
                    EventKind kind) const;
  void announce(FileRef& file, FileEntry& entry, const Arrival& arrival, int64_t former_size);
  void remove_namesake(const FileRef& file, FileType type);
  void find_origin(Change& change, const Arrival& arrival);
  void find_author(Authors& authors, const Root& root, Change& change);
  void pass_on(const Root& root, Entry&& news, bool is_for_user);

  const WatchContext& context_;
  const WatchOptions& options_ = context_.options;
  Tree& tree_;
  RescanQueue& rescans_;
  Departed departed_{options_};
};

}  // namespace dirwatch
