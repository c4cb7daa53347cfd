#pragma once

#include "model/finished.h"
#include "sys/text.h"
#include "watch/context.h"
#include "watch/listener.h"
#include "watch/pending/failed_files.h"
#include "watch/tree.h"

namespace dirwatch {

/// How a file came to be reported.
struct Arrival {
  EventKind kind = EventKind::Existing;
  Verdict verdict{};
};

/// Turns a change of the tree into a Change, and decides whether the user is to see it.
class Reporter {
 public:
  Reporter(const WatchContext& context, const Tree& tree, FailedFiles& failed,
           WatchListener& listener)
      : context_(context), tree_(tree), failed_(failed), listener_(listener) {}

  /// Announces the version that `entry` holds.
  void added(const Directory& directory, FileEntry& entry, std::string path,
             const Arrival& arrival);
  /// Takes the version that `entry` holds as known, with no word to the user.
  void absorbed(const Directory& directory, FileEntry& entry);
  /// Gives an announced file the mtime that was set on it afterwards.
  void retimed(const Directory& directory, FileEntry& entry, WallTime mtime);
  void removed(const Root& root, const FileEntry& entry, std::string path, EventKind kind,
               ScanMode mode = ScanMode::Report);

  void private_name(const Directory& directory, std::string_view name, EventKind kind);

  /// Says, the first time, that a file was taken as finished for want of a lease.
  void note_guess(const std::string& path);
  template <typename... Args>
  void warn(fmt::format_string<Args...> format, Args&&... args) {
    listener_.on_warning(sys::vformatted(format, fmt::make_format_args(args...)));
  }
  void note_long_path(Directory& directory);

 private:
  Change change_for(const Root& root, const FileEntry& entry, std::string path,
                    EventKind kind) const;
  void pass_on(const Root& root, Change&& change, bool is_for_user);

  const WatchContext& context_;
  const WatchOptions& options_ = context_.options;
  const Tree& tree_;
  FailedFiles& failed_;
  WatchListener& listener_;
  bool has_told_of_guess_ = false;
};

}  // namespace dirwatch
