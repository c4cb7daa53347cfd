#pragma once

#include "watch/pending/pending_files.h"

namespace dirwatch {

/// What delivery asks the watcher about single files, and tells it of them.
struct Feedback {
  Core& core;
  PendingFiles& pending;

  /// Whether the file is known to be unfinished; for a directory, whether a file below it is held.
  bool holds(std::string_view path) {
    const std::string_view name = sys::base_name(path);
    return core.holds.size() > 0 &&
           std::ranges::any_of(core.tree.directories_of(path), [&](Directory* it) {
             if (const Directory* child = it->child(name)) return child->held > 0;
             const Hold* hold = it->hold(name);
             return hold != nullptr && (hold->kind || hold->awaits_close());
           });
  }

  /// The same, or a change of it has yet to be handled or passed on.
  bool has_news(std::string_view path) {
    if (holds(path) || !core.reporter.renames.empty()) return true;
    if (core.is_stopped || core.queue.look([&] { return core.queue.is_drained(); })) return false;
    return std::ranges::any_of(core.tree.directories_of(path), [&](const Directory* it) {
      return core.queue.alters(*it, sys::base_name(path));
    });
  }

  /// Whether every event up to now has been handled.
  bool is_drained() {
    return core.queue.empty() && core.queue.look([&] { return core.queue.is_drained(); });
  }
  /// Whether the directory is in a PATH, as far as the watcher knows.
  bool has_directory(std::string_view path) {
    return !core.tree.directories_of(sys::join(path, "")).empty();
  }

  /// Fills in the file system of a file that lies in a PATH, and whether a lease may be taken.
  void describe(Change& file) {
    for (std::string_view path = file.path; path != "/"; path = sys::parent_of(path)) {
      for (const Directory* directory : core.tree.directories_of(path)) {
        file.file_system = directory->file_system;
        file.may_probe = core.options.may_probe(file.file_system);
        return;
      }
    }
  }

  /// Takes a file as gone, if no event will say so: the next look could not tell it from one that
  /// has come since. Returns whether it did.
  bool forget(const Change& file) {
    if (!core.is_stopped && core.polls.empty() && !core.options.selects_by_novelty()) return false;
    bool forgot = false;
    for (Directory* directory : core.tree.directories_of(file.path)) {
      FileEntry* entry = directory->files.find(file.name());
      if (entry == nullptr || !entry->standing.is_current() ||
          !entry->stamp.same_but_for_mtime(file.stamp))
        continue;
      if (directory->wd > 0) {
        entry->standing.spend();  // The event for its removal may yet be lost in a gap.
        continue;
      }
      // It stays in its table, since findings may point there.
      entry->stamp = {};
      entry->standing = {};
      core.tree.failed.erase(file.path);
      forgot = true;
    }
    return forgot;
  }

  /// Marks a file as failed: it is reported again if its mode or owner comes to differ from
  /// `file.access`, and its next version counts as new where that decides if it is reported.
  void renew(const Change& file) {
    for (Directory* directory : core.tree.directories_of(file.path)) {
      FileEntry* entry = directory->files.find(file.name());
      if (entry == nullptr) continue;
      if (core.options.selects_by_novelty()) entry->standing.spend();
      if (!file.access || core.options.scan_only || !entry->stamp.same_but_for_mtime(file.stamp)) {
        continue;
      }
      entry->standing.fail(file.novelty);
      core.tree.failed[file.path] = file;
      // The chmod may have come while the command ran. Its event then found no failed file.
      if (directory->wd > 0) {
        const FileRef failed{*directory, file.name()};
        pending.retry_if_mended(failed, core.queue.stat(failed));
      }
    }
  }

  /// Takes that mark away, once a further try has succeeded.
  void note_success(const Change& file) { core.tree.failed.extract(file.path); }
};

}  // namespace dirwatch
