#include "watch/reporter.h"

#include <algorithm>

namespace dirwatch {
namespace {

/// Whether `rival` reports the file at `real`.
bool reports(Root& rival, const std::string& real, FileType type) {
  if (!rival.found() || !sys::is_within(real, rival.location.real)) return false;
  if (rival.is_file) return rival.scope->selects_file(rival.below(rival.path));
  if (real == rival.location.real) return false;
  const std::string below = real.substr(sys::join(rival.location.real, "").size() - 1);
  const int error = rival.reach(below).first->error;
  return (error == 0 || sys::is_absent(error)) &&
         rival.scope->covers(below, type == FileType::Directory);
}

}  // namespace

void Reporter::added(const Directory& directory, FileEntry& entry, std::string path,
                     EventKind kind) {
  const bool is_rewrite = entry.announced;
  entry.announced = entry.current = true;
  const bool silent = !options_.events.has(kind);
  if ((is_rewrite && options_.new_only) || (silent && !options_.keeps_state)) return;
  Change event = event_for(directory.root, entry, std::move(path), kind);
  event.may_probe = may_probe(directory);
  event.file_system = directory.file_system;
  pass_on(directory.root, std::move(event), silent);
}

void Reporter::absorbed(const Directory& directory, FileEntry& entry) {
  entry.announced = entry.current = true;
  if (!options_.keeps_state) return;
  Change event = event_for(directory.root, entry, directory.path(directory.files.name(entry)),
                           EventKind::Existing);
  pass_on(directory.root, std::move(event), true);
}

void Reporter::restamped(const Directory& directory, FileEntry& entry, WallTime mtime) {
  const WallTime former = std::exchange(entry.stamp.mtime, mtime);
  if (!options_.keeps_state) return;
  Change event = event_for(directory.root, entry, directory.path(directory.files.name(entry)),
                           EventKind::Existing);
  pass_on(directory.root, std::move(event), true, former);
}

void Reporter::removed(const Root& root, const FileEntry& entry, std::string path, EventKind kind,
                       ScanMode mode) {
  Change event = event_for(root, entry, std::move(path), kind);
  pass_on(root, std::move(event), mode == ScanMode::Absorb || !options_.events.has(kind));
}

void Reporter::scan_ended() {
  listener_.on_scan_end();
}

Change Reporter::event_for(const Root& root, const FileEntry& entry, std::string path,
                           EventKind kind) const {
  const bool is_root = path.size() == root.path.size();
  const size_t below_at = is_root ? path.rfind('/') + 1 : path.find('/', root.path.size() - 1) + 1;
  return {.kind = kind,
          .type = entry.type,
          .is_root = is_root,
          .below_at = static_cast<uint32_t>(below_at),
          .path = std::move(path),
          .stamp = entry.stamp,
          .time = now_};
}

void Reporter::pass_on(const Root& root, Change&& event, bool silent,
                       std::optional<WallTime> former_mtime) {
  if (!root.rivals.empty()) {
    const std::string real = root.real_path_of(event.path);
    const auto reports_it = [&](Root* rival) { return reports(*rival, real, event.type); };
    if (std::ranges::any_of(root.rivals, reports_it)) return;
  }
  if (former_mtime) {
    listener_.on_unreported({.change = std::move(event),
                             .outcome = Receipt::Outcome::Retimed,
                             .former_mtime = *former_mtime});
  } else if (silent) {
    listener_.on_unreported({.change = std::move(event)});
  } else {
    listener_.on_change(std::move(event));
  }
}

}  // namespace dirwatch
