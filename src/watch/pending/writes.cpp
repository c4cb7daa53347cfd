#include "watch/pending/writes.h"

namespace dirwatch {
namespace {

constexpr Duration kBetweenWrites = 1s;

}  // namespace

void Writes::note(const Directory& directory, std::string_view name) {
  if (!core_.options.events.has(EventKind::Modify) || core_.options.scan_only) return;
  const auto [file, is_new] = files_.try_emplace(directory.path(name), core_.now);
  file->second = std::min(file->second, core_.now);
  if (is_new) due_.emplace(core_.now + kFirstLook, file);
}

void Writes::report_due() {
  constexpr size_t kAtOnce = 256;
  for (size_t count = 0; count < kAtOnce && next_report() <= core_.now; ++count) {
    const Files::iterator file = due_.extract(due_.begin()).mapped();
    if (std::exchange(file->second, kNever) == kNever) {
      files_.erase(file);
      continue;
    }
    due_.emplace(core_.now + kBetweenWrites, file);
    for (Directory* directory : core_.tree.directories_of(file->first)) {
      const Root& root = directory->root;
      if (root.is_file ? root.path == file->first
                       : root.scope->selects_file(root.below(file->first))) {
        report({*directory, sys::base_name(file->first)});
      }
    }
  }
}

/// A file that is finished by now has had its arrival. If the user does not hear of those, it gets
/// a MODIFY all the same, or a log that is opened for each line would never have one.
bool Writes::is_told_by_arrival(const FileRef& file) const {
  return file.hold() == nullptr && !core_.options.new_only &&
         core_.options.events.selects(EventKind::CloseWrite, Novelty::Changed);
}

void Writes::report(const FileRef& file) {
  if (is_told_by_arrival(file)) return;
  const FileEntry* entry = file.entry();
  if (file.directory.polled) {
    if (entry == nullptr || entry->type != FileType::File) return;
    return core_.reporter.writing(file, entry->stamp, file.directory.files.status_of(*entry));
  }
  const sys::FileInfo info = core_.queue.stat(file);
  const Stamp stamp = file.stamp_of(info);
  // The kernel sends the same event when a program gives an unchanged file an old mtime.
  const bool is_retimed = entry != nullptr && entry->stamp.same_but_for_mtime(stamp) &&
                          !stamp.modified_within(kLongWait, info.ctime);
  if (info.type != FileType::File || is_retimed) return;
  core_.reporter.writing(file, stamp, {info.ctime, info.access()});
}

void Writes::report_open(const FileRef& file) {
  const WatchOptions& options = core_.options;
  const FileEntry* entry = file.entry();
  if (!options.events.has(EventKind::Modify) || !options.keeps_state || entry == nullptr) return;
  // With --compare content, a chmod makes a finding too, but that leaves the mtime as it was.
  if (options.compares_ctime && entry->is_backdated) return;
  core_.reporter.writing(file, entry->stamp, file.directory.files.status_of(*entry));
}

bool Writes::has_unreported(Instant time) const {
  return std::ranges::any_of(files_, [&](const auto& file) { return file.second <= time; });
}

}  // namespace dirwatch
