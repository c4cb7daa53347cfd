#include "watch/reconciler.h"

#include <algorithm>

#include "sys/error.h"
#include "watch/finisher.h"

namespace dirwatch {
namespace {

bool is_directory(const FileEntry& entry) {
  return entry.type == FileType::Directory;
}

}  // namespace

void Reconciler::apply(Listing listing, Source source, uint32_t scan) {
  work_.bindings.discard(listing.watch);
  const auto found = work_.roots.find(listing.target->root);
  if (found == work_.roots.end() || found->second.scope != listing.target->scope) return;
  Root& root = found->second;
  const auto [directory, exact] = root.reach(root.below(listing.prefix));
  if (!exact || !is_trustworthy(*directory, listing, source, scan)) return;

  if (listing.error != 0) {
    work_.note_unreadable(*directory, listing.error);
  } else {
    directory->error = 0;
    // Only a scan can get it the watch that it may be waiting for.
    if (source == Source::Scan) work_.to_retry.erase(directory);
  }
  if (listing.has_long_paths) work_.note_long_path(*directory);
  if (source == Source::Scan) {
    directory->scan = scan;
    mounts_.check(*directory, listing);
    set_sight(*directory, listing);
  }
  compare_files(*directory, listing, source);
  compare_subdirectories(*directory, listing, source);
}

/// Whether the listing is of the directory that the tree means, as it is now.
bool Reconciler::is_trustworthy(Directory& directory, const Listing& listing, Source source,
                                uint32_t scan) {
  if (source == Source::Poll && (!directory.polled || directory.scan > scan)) return false;
  if (work_.detach_if_departing(directory)) return false;
  if (has_former_name(directory, listing.watch)) {
    work_.to_scan_after_move[&directory] = listing.target->arrival;
    return false;
  }
  Root& root = directory.root;
  const bool is_top = directory.parent == nullptr;
  if (!listing.opened) {
    if (source == Source::Poll && is_top && sys::is_absent(listing.error)) {
      work_.to_survey.insert(root.id);
    } else if (source == Source::Scan && !root.is_file) {
      work_.detach_subtree(directory);
    }
    work_.note_unreadable(directory, listing.error);
    return false;
  }
  // If the crawl began here, nothing has checked that this is still the same mount.
  const bool began_here = listing.prefix.size() <= listing.target->path.size();
  const uint64_t expected = is_top ? root.location.device : directory.device;
  if (!began_here || expected == 0 || expected == listing.device) return true;
  if (is_top && source == Source::Scan) {
    work_.to_retry.insert(&directory);
  } else {
    work_.to_survey.insert(root.id);
  }
  return false;
}

/// Whether it has just been renamed, so that events which wait on its watch are for the old name.
bool Reconciler::has_former_name(Directory& directory, int watch) {
  if (work_.inbox.has_gap() && work_.bindings.was_released(watch)) return true;
  const Directory* other = work_.bindings.directory_of(watch, {&directory});
  return other != nullptr && &other->root == &directory.root &&
         (work_.inbox.has_gap() || work_.inbox.departing(*other));
}

/// Decides how changes in the directory will be seen: by a watch or by polling.
void Reconciler::set_sight(Directory& directory, const Listing& listing) {
  const Root& root = directory.root;
  const WatchOptions& options = work_.options;
  int watch = listing.watch;
  if (root.is_file && !root.anchor_watches.empty() &&
      (!listing.file_system.is_remote || options.poll == PollMode::Never)) {
    // A file that is a mount point of its own sends no events to the directory around it.
    watch = root.location.mount_point == root.location.real ? -EXDEV : root.anchor_watches.back();
  }
  directory.device = listing.device;
  directory.file_system = listing.file_system;
  work_.bindings.bind(directory, watch);

  const bool polled = options.scan_only
                          ? listing.file_system.is_remote || options.poll == PollMode::Always
                          : watch <= 0;
  if (polled != directory.polled) work_.holds.release_all(directory);
  directory.polled = polled;
  if (!polled) {
    work_.to_poll.erase(&directory);
    return;
  }
  work_.to_poll.insert(&directory);
  if (watch < 0) work_.to_retry.insert(&directory);
  if (options.uses_inotify() && !sys::is_absent(-watch)) explain_polling(directory, -watch);
}

void Reconciler::explain_polling(const Directory& directory, int watch_error) {
  if (!explained_.insert(watch_error).second) return;
  const std::string path = directory.shown_path();
  std::string cause = sys::formatted("cannot watch {}: {}", path, sys::describe(watch_error));
  std::string_view cure;
  if (watch_error == 0 || watch_error == EXDEV) {
    cause = sys::formatted("inotify cannot see every change on the mount at {}", path);
  } else if (watch_error == ENOSPC) {
    cause = sys::formatted("out of inotify watches at {}", path);
    cure = " (raise fs.inotify.max_user_watches)";
  } else if (watch_error == EMFILE) {
    cause = sys::formatted("out of inotify instances at {}", path);
    cure = " (raise fs.inotify.max_user_instances)";
  }
  if (work_.options.poll == PollMode::Never) {
    throw sys::Error("{}, and --poll is never{}", cause, cure);
  }
  work_.warn("{}; polling it instead{}", cause, cure);
}

void Reconciler::compare_files(Directory& directory, Listing& listing, Source source) {
  const Root& root = directory.root;
  const WatchOptions& options = work_.options;
  const EventKind kind = listing.target->arrival;
  const bool unreported = root.mode == ScanMode::Absorb || !options.events.has(kind);
  FileTable known = std::exchange(directory.files, std::move(listing.files));

  for (FileEntry& entry : directory.files) {
    FileEntry* before = known.find(directory.files.name(entry));
    bool unchanged = false;
    if (before != nullptr && is_directory(*before) == is_directory(entry)) {
      unchanged = is_directory(entry) || before->stamp.same_version(entry.stamp);
      before->matched = true;
      entry.announced = before->announced;
      entry.current = (unchanged && before->current) || (entry.announced && options.new_only);
    }
    // One that was held when watching stopped, and is as it was then, is still owed.
    if (!entry.current && unreported && !unchanged) absorb(directory, entry);
  }

  FileTable gone;
  for (FileEntry& entry : known) {
    if (entry.matched) continue;
    const std::string_view name = known.name(entry);
    const bool no_evidence = listing.error != 0 || directory.mount_gone;
    if (entry.announced && (no_evidence || work_.inbox.touches(directory, name)) &&
        directory.files.find(name) == nullptr) {
      // It is no finding now. If a change was owed, it must differ from whatever comes back.
      if (!entry.current) entry.stamp = {};
      entry.current = true;
      directory.files.add(name, entry);
      if (directory.mount_gone) mounts_.tell_of_loss(directory);
      continue;
    }
    if (directory.polled) work_.holds.release(directory, name);
    if (entry.announced) gone.add(name, entry);
  }
  depart(directory, std::move(gone), EventKind::Deleted);

  const bool just_arrived = kind == EventKind::Existing && (source == Source::Poll || root.in_view);
  work_.arrivals.add({.root = &directory.root,
                      .directory = &directory,
                      .files = &directory.files,
                      .prefix = listing.prefix,
                      .kind = kind,
                      .just_arrived = just_arrived});
}

void Reconciler::absorb(Directory& directory, FileEntry& entry) {
  // The close of a file that is being uploaded must not look like the rewrite of a known one.
  if (work_.options.new_only && work_.reporter.may_probe(directory) &&
      entry.stamp.modified_within(Finisher::kRecent, work_.reporter.time()) &&
      work_.kernel->probe(directory.path(directory.files.name(entry)), directory.root.follow())
              .writer == sys::Writer::Present) {
    return;
  }
  if (work_.options.events.overlaps(kAdded)) ++absorbed_;
  work_.reporter.absorbed(directory, entry);
}

void Reconciler::compare_subdirectories(Directory& directory, const Listing& listing,
                                        Source source) {
  const size_t known = directory.children.size();
  for (const std::string& name : listing.subdirectories) {
    Directory& child = directory.child_or_new(name);
    // A poll does not descend, so what is new to it needs a scan.
    if (source == Source::Poll && child.device == 0 && child.error == 0) {
      work_.to_scan.emplace(&child, EventKind::Existing);
    }
  }
  if (known == 0 || listing.error != 0 ||
      directory.children.size() == listing.subdirectories.size()) {
    return;
  }
  const std::set<std::string_view> listed(listing.subdirectories.begin(),
                                          listing.subdirectories.end());
  std::vector<Directory*> absent;
  for (const auto& [name, child] : directory.children) {
    if (!listed.contains(name) && !work_.detach_if_departing(*child)) absent.push_back(child.get());
  }
  for (Directory* child : absent) remove(*child, EventKind::Deleted);
}

void Reconciler::remove(Directory& top, EventKind kind) {
  const std::vector<Directory*> subtree = top.subtree();
  for (Directory* directory : subtree) {
    work_.detach(*directory);
    directory->error = 0;
    if (kind == EventKind::Deleted) mounts_.check_absent(*directory);
    directory->files.erase_if([](const FileEntry& entry) { return !entry.announced; });
    if (kind == EventKind::Deleted && directory->mount_gone && !directory->files.empty()) {
      mounts_.tell_of_loss(*directory);
    } else {
      depart(*directory, std::exchange(directory->files, {}), kind);
    }
  }
  // Children go first, so that only the way to the files of a lost mount remains.
  for (auto at = subtree.rbegin(); at != subtree.rend(); ++at) {
    Directory& directory = **at;
    if (directory.parent != nullptr && directory.files.empty() && directory.children.empty()) {
      directory.parent->children.erase(directory.parent->children.find(directory.name));
    }
  }
}

void Reconciler::depart(Directory& directory, FileTable files, EventKind kind) {
  if (files.empty()) return;
  Root& root = directory.root;
  if (root.mode == ScanMode::Report) {
    work_.departures.add_departed(root, directory.path(), std::move(files), kind);
    return;
  }
  if (work_.options.events.has(kind)) absorbed_ += files.size();
  for (const FileEntry& entry : files) {
    work_.reporter.removed(root, entry, directory.path(files.name(entry)), kind, ScanMode::Absorb);
  }
}

}  // namespace dirwatch
