#include "watch/apply/feedback.h"

namespace dirwatch {

bool Feedback::holds(std::string_view path) {
  const std::string_view name = sys::base_name(path);
  return core.holds.size() > 0 &&
         std::ranges::any_of(core.tree.directories_of(path), [&](Directory* it) {
           if (const Directory* child = it->child(name)) return child->held > 0;
           const Hold* hold = it->hold(name);
           return hold != nullptr && (hold->kind || hold->awaits_close());
         });
}

bool Feedback::has_news(std::string_view path) {
  if (holds(path) || !core.reporter.renames.empty()) return true;
  if (core.is_stopped || core.queue.look([&] { return core.queue.is_drained(); })) return false;
  return std::ranges::any_of(core.tree.directories_of(path), [&](const Directory* it) {
    return core.queue.alters(*it, sys::base_name(path));
  });
}

void Feedback::describe(Change& file) {
  for (std::string_view path = file.path; path != "/"; path = sys::parent_of(path)) {
    for (const Directory* directory : core.tree.directories_of(path)) {
      file.file_system = directory->file_system;
      file.may_probe = core.options.may_probe(file.file_system);
      return;
    }
  }
}

bool Feedback::forget(const Change& file) {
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

void Feedback::renew(const Change& file) {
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

}  // namespace dirwatch
