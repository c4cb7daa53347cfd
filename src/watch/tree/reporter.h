#pragma once

#include "model/hold.h"
#include "sys/text.h"
#include "watch/listener.h"
#include "watch/tree/context.h"
#include "watch/tree/departed.h"
#include "watch/tree/failed_files.h"
#include "watch/tree/rename_buffer.h"
#include "watch/tree/tree.h"

namespace dirwatch {

/// How a file came to be reported.
struct Arrival {
  EventKind kind = EventKind::Existing;
  Verdict verdict{};
  Duration held_for{};
  Duration waited{};               ///< The same, without the time that --min-age has taken.
  std::optional<Origin> origin{};  ///< If events show that it was renamed and not written since.
  uint8_t reopenings = 0;
  bool was_there = false;  ///< It changed before its PATH was watched.
};

/// Turns a change of the tree into a Change, and decides whether the user is to see it.
class Reporter {
 public:
  /// Has a name listed again.
  using OnDoubt = std::function<void(Directory&, const std::string& name)>;

  Reporter(const WatchContext& context, Tree& tree, FailedFiles& failed, OnDoubt on_doubt)
      : context_(context), tree_(tree), failed_(failed), on_doubt_(std::move(on_doubt)) {}

  /// Enters a finished file in the tree, as `info` shows it, and announces it if it is news. The
  /// file's path is used up.
  void arrived(FileRef& file, const Arrival& arrival, FileType type, const sys::FileInfo& info);
  /// Announces the version that `entry` holds, and then any new mode or owner.
  void added(Directory& directory, FileEntry& entry, std::string path, const Arrival& arrival,
             int64_t former_size = 0);
  /// Takes the version that `entry` holds as known, with no word to the user.
  void absorbed(Directory& directory, FileEntry& entry);
  /// Whether the mode or owner of a known file is not the one that was last passed on.
  bool has_new_access(const FileTable& files, const FileEntry& entry) const;
  /// Passes that on, if it is so. Under ScanMode::Absorb the user hears nothing of it.
  void new_access(Directory& directory, const FileEntry& entry, ScanMode mode = ScanMode::Report);
  /// Tells that an unfinished file has been written, and now has this stamp and status.
  void writing(const FileRef& file, const Stamp& stamp, const FileStatus& status);
  /// Gives an announced file the mtime that was set on it afterwards.
  void retimed(const Directory& directory, FileEntry& entry, const sys::FileInfo& info);
  void removed(const Root& root, const FileEntry& entry, std::string path, EventKind kind,
               const sys::Access& access = kUnknownAccess);
  /// The same for a removal that becomes part of the baseline.
  void absorbed_removal(const Root& root, const FileEntry& entry, std::string path);
  /// Notes that another file has taken the name of a known one, which may have been renamed.
  void displaced(const Directory& directory, std::string_view name, const FileEntry& former,
                 const sys::Access& access);
  void forget_old_departures();
  RenameBuffer& renames() { return renames_; }
  const RenameBuffer& renames() const { return renames_; }

  /// A companion stands for its file, so no rule of size, age or novelty may hide it.
  bool is_companion(const Directory& directory, std::string_view name) const;
  /// Whether an earlier PATH covers the file, so that only that one can tell if it was reported.
  bool is_anothers(const FileRef& file) const {
    return tree_.is_covered_earlier(file.directory.root, file.path, FileType::File);
  }
  /// Why a file that is found at that time is not for the user, by size or age; empty if it is.
  /// --min-age does not count here, since it only makes a file wait.
  std::string_view why_unwanted(const FileTable& files, const FileEntry& entry, WallTime found_at,
                                bool was_seen_written = false) const;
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

  /// Says, the first time, that a file was taken as finished for want of a lease.
  void note_guess(const std::string& path);
  template <typename... Args>
  void warn(fmt::format_string<Args...> format, Args&&... args) {
    context_.listener.on_warning(sys::vformatted(format, fmt::make_format_args(args...)));
  }
  /// Tells once of the wait that the files of a share have, if this directory is on one.
  void note_share(const Directory& directory);
  /// Tells once that a single scan is sitting out a long wait.
  void note_wait(const std::string& path, Duration wait);
  void note_long_path(Directory& directory);
  /// Has the processes noted that work in a watched directory, or where a PATH's file is or will
  /// be.
  void note_watch(Directory& directory);
  void note_location(const Root& root);

 private:
  Change change_for(const Root& root, const FileEntry& entry, std::string path,
                    EventKind kind) const;
  void announce(Directory& directory, FileEntry& entry, std::string path, const Arrival& arrival,
                int64_t former_size);
  void remove_namesake(const Directory& directory, FileType type, const std::string& path);
  void find_origin(Change& change, const Arrival& arrival);
  void find_author(Authors& authors, const Root& root, Change& change);
  void pass_on(const Root& root, Change&& change, bool is_for_user);

  const WatchContext& context_;
  const WatchOptions& options_ = context_.options;
  Tree& tree_;
  FailedFiles& failed_;
  const OnDoubt on_doubt_;
  Departed departed_;
  RenameBuffer renames_{context_.listener, options_.pairs_renames};
  bool has_told_of_wait_ = false;
  bool has_told_of_guess_ = false;
};

}  // namespace dirwatch
