#pragma once

#include "sys/text.h"
#include "watch/context.h"
#include "watch/listener.h"
#include "watch/tree.h"

namespace dirwatch {

/// Turns a change of the tree into a Change, and decides whether the user is to see it.
class Reporter {
 public:
  Reporter(const WatchContext& context, const Tree& tree, WatchListener& listener)
      : context_(context), tree_(tree), listener_(listener) {}

  /// Announces the version that `entry` holds.
  void added(const Directory& directory, FileEntry& entry, std::string path, EventKind kind);
  /// Takes the version that `entry` holds as known, with no word to the user.
  void absorbed(const Directory& directory, FileEntry& entry);
  /// Gives an announced file the mtime that was set on it afterwards.
  void retimed(const Directory& directory, FileEntry& entry, WallTime mtime);
  void removed(const Root& root, const FileEntry& entry, std::string path, EventKind kind,
               ScanMode mode = ScanMode::Report);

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
  WatchListener& listener_;
};

}  // namespace dirwatch
