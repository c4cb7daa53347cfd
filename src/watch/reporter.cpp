#include "watch/reporter.h"

#include <climits>

namespace dirwatch {

void Reporter::added(const Directory& directory, FileEntry& entry, std::string path,
                     const Arrival& arrival) {
  const EventKind kind = arrival.kind;
  const bool is_rewrite = entry.announced && !entry.is_spent;
  const bool is_selected = options_.events.has(kind);
  entry.announced = entry.current = true;
  entry.is_spent = false;
  failed_.erase(path);
  if ((is_rewrite && options_.new_only) || (!is_selected && !options_.keeps_state)) return;
  Change change = change_for(directory.root, entry, std::move(path), kind);
  change.is_guess = arrival.verdict.is_guess;
  change.may_probe = options_.may_probe(directory.file_system);
  change.file_system = directory.file_system;
  pass_on(directory.root, std::move(change), is_selected);
}

void Reporter::absorbed(const Directory& directory, FileEntry& entry) {
  entry.announced = entry.current = true;
  if (!options_.keeps_state) return;
  const Root& root = directory.root;
  pass_on(root, change_for(root, entry, directory.path(entry), EventKind::Existing), false);
}

void Reporter::retimed(const Directory& directory, FileEntry& entry, WallTime mtime) {
  const WallTime former = std::exchange(entry.stamp.mtime, mtime);
  if (!options_.keeps_state) return;
  Change change = change_for(directory.root, entry, directory.path(entry), EventKind::Existing);
  if (tree_.is_covered_earlier(directory.root, change.path, change.type)) return;
  listener_.on_unreported(
      {.change = std::move(change), .outcome = Receipt::Outcome::Retimed, .former_mtime = former});
}

void Reporter::removed(const Root& root, const FileEntry& entry, std::string path, EventKind kind,
                       ScanMode mode) {
  failed_.erase(path);
  pass_on(root, change_for(root, entry, std::move(path), kind),
          mode == ScanMode::Report && options_.events.has(kind));
}

void Reporter::private_name(const Directory& directory, std::string_view name, EventKind kind) {
  Change found = change_for(directory.root, {}, directory.path(name), kind);
  found.may_probe = options_.may_probe(directory.file_system);
  found.file_system = directory.file_system;
  listener_.on_private_name(std::move(found));
}

void Reporter::note_guess(const std::string& path) {
  if (options_.scan_only || std::exchange(has_told_of_guess_, true)) return;
  listener_.on_status(
      sys::formatted("Cannot take a lease on {}, so it is a guess when such a file is finished; to "
                     "be sure, run as its owner or with CAP_LEASE.",
                     path));
}

void Reporter::note_long_path(Directory& directory) {
  if (std::exchange(directory.told_of_long_paths, true)) return;
  warn("skipping paths longer than PATH_MAX ({} bytes) in {}", PATH_MAX, directory.shown_path());
}

Change Reporter::change_for(const Root& root, const FileEntry& entry, std::string path,
                            EventKind kind) const {
  const bool is_root = path.size() == root.path.size();
  const size_t below_at = is_root ? path.rfind('/') + 1 : path.find('/', root.path.size() - 1) + 1;
  return {.kind = kind,
          .type = entry.type,
          .is_root = is_root,
          .below_at = static_cast<uint32_t>(below_at),
          .path = std::move(path),
          .stamp = entry.stamp,
          .time = context_.wall_time};
}

void Reporter::pass_on(const Root& root, Change&& change, bool is_for_user) {
  if (tree_.is_covered_earlier(root, change.path, change.type)) return;
  if (is_for_user) {
    listener_.on_change(std::move(change));
  } else {
    listener_.on_unreported({.change = std::move(change)});
  }
}

}  // namespace dirwatch
