#pragma once

#include "watch/pending/pending_files.h"

namespace dirwatch {

/// What delivery asks the watcher about single files, and tells it of them.
struct Feedback {
  Core& core;
  PendingFiles& pending;

  /// Whether the file is known to be unfinished; for a directory, whether a file below it is held.
  bool holds(std::string_view path);
  /// The same, or a change of it has yet to be handled or passed on.
  bool has_news(std::string_view path);
  /// Whether every event up to now has been handled.
  bool is_drained() {
    return core.queue.empty() && core.queue.look([&] { return core.queue.is_drained(); });
  }
  /// Whether the directory is in a PATH, as far as the watcher knows.
  bool has_directory(std::string_view path) {
    return !core.tree.directories_of(sys::join(path, "")).empty();
  }
  /// Fills in the file system of a file that lies in a PATH, and whether a lease may be taken.
  void describe(Change& file);
  /// Takes a file as gone, if no event will say so: the next look could not tell it from one that
  /// has come since. Returns whether it did.
  bool forget(const Change& file);
  /// Marks a file as failed: it is reported again if its mode or owner comes to differ from
  /// `file.access`, and its next version counts as new where that decides if it is reported.
  void renew(const Change& file);
  /// Takes that mark away, once a further try has succeeded.
  void note_success(const Change& file) { core.tree.failed.erase(file.path); }
};

}  // namespace dirwatch
