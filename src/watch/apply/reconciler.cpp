#include "watch/apply/reconciler.h"

#include "sys/error.h"
#include "watch/disk/authors.h"

namespace dirwatch {
namespace {

bool is_directory(const FileEntry& entry) {
  return entry.type == FileType::Directory;
}

/// What has come to be ignored is missing from listings, but is not gone.
bool is_ignored(const Directory& directory, std::string_view name, bool is_directory) {
  const Root& root = directory.root;
  return root.scope->ignore_tree() != nullptr &&
         root.scope->is_ignored(root.below(directory.path(name)), is_directory);
}

/// The regular files on the disk that the directory's table lacks.
FileTable unlisted_files(Kernel& kernel, Directory& directory) {
  FileTable files;
  const auto opened = kernel.open_directory(directory.path(), sys::Follow::Yes);
  if (opened->info(sys::Cache::Use).error != 0) return files;
  opened->read([&](std::string_view name, std::optional<FileType>) {
    if (directory.files.find(name) != nullptr) return;
    const sys::FileInfo info = opened->stat(name.data(), sys::Cache::Use);
    if (info.type == FileType::File) files.add(name, {Stamp::of(info, directory.file_system)});
  });
  return files;
}

}  // namespace

void Reconciler::apply(Listing listing, uint32_t crawl) {
  Root* root = core_.tree.find(listing.target->root);
  if (root == nullptr || root->scope != listing.target->scope) return;
  const auto [directory, exact] = root->reach(root->below(listing.prefix));
  if (!exact || !is_trustworthy(*directory, listing, crawl)) return;

  if (listing.error != 0) core_.rescans.note_unreadable(*directory, listing.error);
  directory->error = listing.error;
  if (listing.has_long_paths) core_.reporter.note_long_path(*directory);
  if (listing.is_from_scan) {
    // It may also have been waiting for a watch, which a poll does not add.
    if (listing.error == 0) core_.rescans.on_success(*directory);
    directory->scan = crawl;
    core_.mounts.check(*directory, listing);
    watch_or_poll(*directory, listing);
  }
  if (directory->polled) core_.polls.note(*directory, listing);
  core_.tree.recount(*root);
  for (const WatchedName& watch : listing.ignore_watches)
    core_.watches.ignore_files.add(*root->ignore_watches.insert(watch).first, root->id, *root);
  for (const std::string& name : listing.own_names) {
    core_.reporter.private_name(*directory, name, EventKind::Existing);
  }
  for (Directory* moved : links.update(*directory, listing)) detach(*moved);
  compare_files(*directory, listing);
  add_arrivals(*directory, listing);
  compare_subdirectories(*directory, listing);
}

/// Whether the listing is of the directory that the tree means, as it is now.
bool Reconciler::is_trustworthy(Directory& directory, const Listing& listing, uint32_t crawl) {
  if (!listing.is_from_scan && (!directory.polled || directory.scan > crawl)) return false;
  if (detach_if_departing(directory)) return false;
  // If its parent's listing was set aside, nothing would tell when this directory leaves.
  const bool began_here = listing.is_of_target();
  if (!began_here && directory.parent->scan != crawl) return false;
  if (has_former_name(directory, listing.watch)) {
    // What the tree has under this name is elsewhere by now, and so are the events of its watches.
    if (directory.wd != listing.watch) detach(directory);
    core_.rescans.postpone(directory, listing.target->arrival);
    return false;
  }
  Root& root = directory.root;
  const bool is_top = directory.parent == nullptr;
  if (!listing.opened) {
    if (!listing.is_from_scan && is_top && sys::is_absent(listing.error)) {
      core_.rescans.locate(directory.root);
    } else if (listing.is_from_scan && !root.is_file) {
      detach(directory);
    }
    core_.rescans.note_unreadable(directory, listing.error);
    return false;
  }
  // If the crawl began here, nothing has checked that this is still the same mount.
  const uint64_t expected = is_top ? root.location.device : directory.device;
  if (!began_here || expected == 0 || expected == listing.device) return true;
  const bool is_located = is_top && listing.is_from_scan;
  is_located ? core_.rescans.retry(directory) : core_.rescans.locate(root);
  return false;
}

/// Whether it has just been renamed, so that events which wait on its watch are for the old name.
bool Reconciler::has_former_name(Directory& directory, int watch) {
  if (core_.queue.is_moving(watch) || (core_.queue.has_gap() && core_.watches.was_released(watch)))
    return true;
  const Directory* other = core_.watches.other_directory(watch, directory);
  if (other == nullptr) return false;
  // PATHs that overlap share a watch, but then they have it for the same place.
  return (core_.queue.has_gap() && other->real_path() != directory.real_path()) ||
         core_.queue.departing(*other);
}

void Reconciler::watch_or_poll(Directory& directory, const Listing& listing) {
  const Root& root = directory.root;
  int watch = listing.watch;
  if (root.is_file && !root.anchor_watches.empty() &&
      (listing.file_system.inotify_sees_all() || options_.poll == PollMode::Never)) {
    // A file that is a mount point of its own sends no events to the directory around it.
    watch =
        root.location.mount_point == root.location.real ? -EXDEV : root.anchor_watches.back().wd;
  }
  // A directory that lacks its watch can be renamed unseen, so those below it are polled too.
  const Directory* parent = directory.parent;
  if (watch > 0 && parent && parent->polled && !parent->file_system.is_remote) watch = -ENOSPC;
  directory.device = listing.device;
  directory.file_system = listing.file_system;
  core_.watches.bind(directory, watch);
  if (core_.opens && watch > 0) core_.opens->note_watch(watch, directory.path());
  if (Authors* authors = core_.listener.authors(); authors != nullptr && watch > 0 && !root.is_file)
    directory.author_id = authors->cover(directory.shown_path());
  tell_of_share(directory);

  const bool polled = options_.scan_only ? !listing.file_system.inotify_sees_all() ||
                                               options_.poll == PollMode::Always
                                         : watch <= 0;
  if (polled != directory.polled) core_.holds.erase_all(directory);
  core_.polls.set_polled(directory, polled);
  if (!polled) return;
  if (watch < 0) core_.rescans.retry(directory);
  const bool is_for_link = watch == 0 && listing.own_file_system &&
                           !listing.own_file_system->is_remote && listing.mounted_files.empty();
  if (options_.uses_inotify() && !sys::is_absent(-watch))
    explain_polling(directory, is_for_link ? EREMOTE : -watch);
}

void Reconciler::explain_polling(const Directory& directory, int watch_error) {
  if (!explained_.insert(watch_error).second) return;
  const std::string path = directory.shown_path();
  std::string cause = sys::formatted("cannot watch {}: {}", path, sys::describe(watch_error));
  std::string_view cure;
  if (watch_error == 0 || watch_error == EXDEV) {
    cause = sys::formatted("inotify cannot see every change on the mount at {}", path);
  } else if (watch_error == EREMOTE) {
    cause = sys::formatted("{} has a link to a file that inotify cannot watch", path);
  } else if (watch_error == ENOSPC) {
    cause = sys::formatted("out of inotify watches at {}", path);
    cure = " (raise fs.inotify.max_user_watches)";
  } else if (watch_error == EMFILE) {
    cause = sys::formatted("out of inotify instances at {}", path);
    cure = " (raise fs.inotify.max_user_instances)";
  }
  if (options_.poll == PollMode::Never) {
    throw sys::Error("{}, and --poll is never{}", cause, cure);
  }
  core_.warn("{}; polling it instead{}", cause, cure);
}

/// Tells once of the wait that the files of a share have, if this directory is on one.
void Reconciler::tell_of_share(const Directory& directory) {
  const FileSystem& file_system = directory.file_system;
  if (options_.scan_only || options_.settle || options_.has_companions ||
      !(file_system.is_nfs() || (file_system.is_remote && options_.takes_files)) ||
      std::exchange(has_told_of_share_, true)) {
    return;
  }
  const std::string_view which = !file_system.is_nfs()   ? "is on a share, so each file"
                                 : file_system.is_remote ? "is on NFS, so a file that gets no lease"
                                 : options_.takes_files  ? "is exported by NFS, so each file"
                                                         : "is exported by NFS, so a client's file";
  core_.listener.on_status(
      sys::formatted("{} {} waits for {} quiet seconds; --settle changes that.",
                     directory.shown_path(), which, kLongWait / 1s));
}

void Reconciler::compare_files(Directory& directory, Listing& listing) {
  const Root& root = directory.root;
  const EventKind kind = listing.target->arrival;
  // A single scan reports the files that turn out to be open, even if it reports no others.
  const bool seeks_open_files = options_.scan_only && options_.events.has(EventKind::Modify);
  const bool unreported =
      root.mode == ScanMode::Absorb || !(options_.events.has(kind) || seeks_open_files);
  FileTable known = listing.replace(directory.files);

  for (FileEntry& entry : directory.files) {
    const std::string_view name = directory.files.name(entry);
    if (!listing.covers(name)) continue;
    FileEntry* before = known.find(name);
    const bool is_known = before != nullptr && is_directory(*before) == is_directory(entry);
    const bool unchanged = is_known && carry_over(directory, entry, known, *before);
    // One that was held when watching stopped, and is as it was then, has yet to be reported.
    if (!entry.standing.is_current() && unreported && !unchanged) absorb(directory, entry);
    const bool is_changed =
        is_known && !entry.standing.is_current() && entry.standing.is_announced();
    if (is_changed && options_.takes_unfinished) {
      // If no writer is waited for, a known file goes on at once, while its former size is at hand.
      FileRef file{directory, name};
      core_.reporter.added(file, entry, {kind, {}, core_.now}, before->stamp.size_or_zero());
    } else if (is_changed && before->stamp.is_other_file(entry.stamp)) {
      displaced_.emplace(before->stamp.identity, Displaced{directory})
          ->second.former.add_from(known, *before);
    }
    if (root.mode == ScanMode::Absorb) core_.reporter.new_access(directory, entry);
  }

  for (auto next = directory.holds.begin();
       next != directory.holds.end() && root.scope->ignore_tree() != nullptr;) {
    const std::string& name = next++->first;
    if (is_ignored(directory, name, false)) core_.holds.erase(directory, name);
  }

  FileTable gone;
  for (FileEntry& entry : known) {
    if (entry.matched) continue;
    const std::string_view name = known.name(entry);
    if (is_ignored(directory, name, is_directory(entry))) continue;
    const bool no_evidence =
        listing.error != 0 || directory.mount_gone || links.hides(directory, name);
    if (entry.standing.is_announced() && directory.files.find(name) == nullptr &&
        (no_evidence || !proves_gone(listing, name, is_directory(entry)) ||
         core_.queue.touches(directory, name))) {
      // It is kept, but not as a finding. If a change was unreported, its stamp is cleared, so that
      // whatever is next found under the name counts as changed.
      if (!entry.standing.is_current()) entry.stamp = {};
      entry.standing.pass_over();
      directory.files.add_from(known, entry);
      if (directory.mount_gone) core_.mounts.tell_of_loss(directory);
      continue;
    }
    if (directory.polled) core_.holds.erase(directory, name);
    if (entry.standing.is_announced()) gone.add_from(known, entry);
  }
  depart(directory, std::move(gone), EventKind::Deleted);
}

/// Gives a listed entry what was known under its name. Returns whether it is the same version.
bool Reconciler::carry_over(Directory& directory, FileEntry& entry, const FileTable& known,
                            FileEntry& before) {
  before.matched = true;
  const std::string_view name = known.name(before);
  const FileStatus former = known.status_of(before);
  WallTime ctime{};
  if (options_.keeps_status) {
    // A poll does not look at the files of a directory that has not changed.
    FileStatus& status = directory.files.status(entry);
    if (!status.known()) status = former;
    status.reported = former.reported;
    if ((options_.compares_ctime && before.standing.is_announced()) ||
        core_.reporter.has_become_newer(before, former.ctime, status.ctime)) {
      ctime = status.ctime;
    }
  }
  const Difference difference = compare(before.stamp, entry.stamp, former.ctime, ctime);
  const bool unchanged =
      before.type == entry.type && (is_directory(entry) || difference == Difference::None ||
                                    core_.reporter.is_alike(directory, name, before, entry.stamp));
  const bool is_successor = !unchanged && difference == Difference::File;
  if (!unchanged && !is_successor && difference != Difference::Ctime &&
      entry.type == FileType::File && directory.root.presence == Root::Presence::InView) {
    pending_.writes.note(directory, name);
  }
  entry.standing = before.standing;
  entry.is_backdated = unchanged ? before.is_backdated : entry.stamp.mtime <= before.stamp.mtime;
  const bool is_skipped_rewrite = options_.new_only && entry.standing.is_taken() && !is_successor &&
                                  !core_.reporter.is_companion(directory, name);
  if (!unchanged && !is_skipped_rewrite) entry.standing.outdate();
  return unchanged;
}

/// Log rotation renames a file and gives its name to the next. Events show that as a departure and
/// a new file. A scan sees the name with another file, and the former one among its arrivals, and
/// has to come to the same result.
void Reconciler::find_vacated_names() {
  for (const Findings::Group& group : arrivals_.groups()) {
    for (const FileEntry& found : group.files()) {
      if (!found.standing.is_current())
        vacate(group.prefix, group.files().name(found), found.stamp);
    }
  }
  // With -g '*.log', the name app.log.1 is in no listing. A local disk is asked for such names.
  std::set<Directory*> local;
  for (const auto& [identity, it] : displaced_) {
    if (options_.selects_by_novelty() && !it.directory.file_system.is_remote)
      local.insert(&it.directory);
  }
  for (Directory* it : local) {
    const FileTable others = core_.queue.look([&] { return unlisted_files(*core_.kernel, *it); });
    for (const FileEntry& found : others) vacate(it->path(), others.name(found), found.stamp);
  }
  // The others are renames too, if they turn up now or in a later poll.
  for (const auto& [identity, it] : std::exchange(displaced_, {})) {
    const FileEntry& entry = it.former[0];
    core_.reporter.departed({it.directory, it.former.name(entry)}, entry,
                            it.former.status_of(entry).reported);
  }
}

/// If the file that is found under this name is a displaced one, its successor is new.
void Reconciler::vacate(const std::string& prefix, std::string_view name, const Stamp& found) {
  const auto match = displaced_.find(found.identity);
  if (match == displaced_.end()) return;
  auto& [directory, former] = match->second;
  FileEntry* entry = directory.files.find(former.name(former[0]));
  if (!former[0].stamp.is_surely_same_file(found) || entry == nullptr ||
      entry->standing.is_current())
    return;
  // PATHs that overlap list one name at two moments.
  if (directory.path(*entry) == prefix + std::string(name)) return;
  entry->standing.spend();
  // The mode and owner that were reported have left with the former file.
  if (options_.keeps_status)
    directory.files.status(*entry).reported = directory.files.status(*entry).access;
  // Where a file has to be new to be selected, the state has to forget the name. Otherwise a
  // file that fails, or is not finished yet, would be passed over by the next run.
  if (!options_.selects_by_novelty()) return;
  entry->standing = {};
  depart(directory, std::move(former), EventKind::Deleted);
  displaced_.erase(match);
}

bool Reconciler::proves_gone(const Listing& listing, std::string_view name, bool is_directory) {
  return !listing.may_skip_names ||
         core_.queue.look([&] { return listing.proves_gone(*core_.kernel, name, is_directory); });
}

void Reconciler::add_arrivals(Directory& directory, Listing& listing) {
  // A chmod may have been lost in a gap, or made where inotify does not see it.
  for (const std::string& name : core_.tree.failed_in(listing.prefix)) {
    const FileRef file{directory, name};
    if (const auto listed = listing.details.find(name); listed != listing.details.end()) {
      pending_.retry_if_mended(file, listed->second.info);
    } else if (!directory.polled) {
      pending_.retry_if_mended(file, core_.queue.stat(file));
    }
  }
  const EventKind kind = listing.target->arrival;
  const bool just_arrived =
      kind == EventKind::Existing &&
      (!listing.is_from_scan || directory.root.presence == Root::Presence::InView);
  Findings::Group group{&directory, listing.prefix, kind, just_arrived};
  if (directory.file_system.is_remote)
    group.details = std::make_unique<Findings::Details>(std::move(listing.details));
  arrivals_.add(std::move(group), [](const FileEntry& it) { return !it.standing.is_current(); });
  if (!options_.events.has(EventKind::Attrib)) return;
  new_access_.add({&directory, listing.prefix}, [&](const FileEntry& entry) {
    return core_.reporter.has_new_access(directory.files, entry);
  });
}

void Reconciler::absorb(Directory& directory, FileEntry& entry) {
  // The close of a file that is being uploaded must not look like the rewrite of a known one.
  if (options_.new_only && entry.is_recent) {
    const std::optional<sys::Probe> probe = core_.queue.lease(directory, directory.path(entry));
    if (probe && probe->writer == sys::Writer::Present) return;
  }
  if (options_.events.overlaps(kAdded)) ++absorbed_;
  core_.reporter.absorbed(directory, entry);
}

void Reconciler::compare_subdirectories(Directory& directory, const Listing& listing) {
  const size_t known = directory.children.size();
  for (const std::string& name : listing.subdirectories) {
    Directory& child = directory.child_or_new(name);
    // A poll does not descend, so what is new to it needs a scan.
    if (!listing.is_from_scan && child.device == 0 && !child.is_unreadable()) {
      core_.rescans.doubt(child);
    }
  }
  if (known == 0 || listing.error != 0 ||
      (!listing.is_partial && directory.children.size() == listing.subdirectories.size())) {
    return;
  }
  const std::set<std::string_view> listed(listing.subdirectories.begin(),
                                          listing.subdirectories.end());
  for (auto next = directory.children.begin(); next != directory.children.end();) {
    const auto at = next++;
    const auto& [name, child] = *at;
    if (listed.contains(name) || !listing.covers(name) || links.hides(directory, name)) continue;
    if (is_ignored(directory, name, true)) {
      detach(*child);
      directory.children.erase(at);
    } else if (proves_gone(listing, name, true)) {
      if (!detach_if_departing(*child)) remove(*child, EventKind::Deleted);
    } else if (child->wd > 0) {
      // A directory has taken the name since it was read, and need not be the one with the watch.
      detach(*child);
      core_.rescans.doubt(*child);
    }
  }
}

size_t Reconciler::report_findings() {
  if (!displaced_.empty()) find_vacated_names();
  Findings& source = !departures_.empty() ? departures_
                     : !arrivals_.empty() ? arrivals_
                                          : new_access_;
  const std::vector<Finding> findings = source.take(options_.sort_by_nanoseconds);
  if (&source == &departures_) {
    for (const Finding& it : findings) {
      core_.reporter.removed(it.file(), it.entry, it.group.kind,
                             it.group.files().status_of(it.entry).reported);
    }
  } else if (&source == &new_access_) {
    for (const Finding& it : findings) core_.reporter.new_access(*it.group.directory, it.entry);
  } else if (core_.line_reader) {
    for (const Finding& it : findings) {
      core_.line_reader(it.file(), false);
      it.entry.standing.pass_over();
    }
  } else {
    pending_.admit(findings);
  }
  if (source.empty()) source = {};
  return findings.size();
}

void Reconciler::detach(Directory& top) {
  for (Directory* directory : top.subtree()) {
    core_.watches.bind(*directory, 0);
    core_.holds.erase_all(*directory);
    core_.rescans.cancel(*directory);
    for (auto& [name, link] : directory->links) links.unbind(link);
    core_.polls.set_polled(*directory, false);
    directory->device = 0;
  }
  core_.tree.recount(top.root);
}

void Reconciler::follow_again(Directory& holder, const std::string& name, EventKind arrival) {
  if (Directory* child = holder.child(name)) detach(*child);
  core_.rescans.scan_name(holder, name, arrival);
  links.unbind(holder.links[name]);
  core_.holds.erase(holder, name);
}

bool Reconciler::detach_if_departing(Directory& top) {
  if (!core_.queue.departing(top)) return false;
  if (top.device != 0 || top.wd > 0) detach(top);
  return true;
}

void Reconciler::remove(Directory& top, EventKind kind) {
  detach(top);
  const std::vector<Directory*> subtree = top.subtree();
  for (Directory* directory : subtree) {
    directory->error = 0;
    directory->links.clear();  // A mount that one of them led to has not gone with it.
    if (kind == EventKind::Deleted && directory->parent != nullptr)
      directory->mount_gone = core_.mounts.was_on_mount(*directory);
    directory->files.erase_if(
        [](const FileEntry& entry) { return !entry.standing.is_announced(); });
    if (kind == EventKind::Deleted && directory->mount_gone && !directory->files.empty()) {
      core_.mounts.tell_of_loss(*directory);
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
    return departures_.add({.directory = &root.top,
                            .prefix = directory.path(),
                            .kind = kind,
                            .gone = std::make_unique<FileTable>(std::move(files))},
                           [](const FileEntry&) { return true; });
  }
  if (options_.events.has(kind)) absorbed_ += files.size();
  for (const FileEntry& entry : files)
    core_.reporter.removed({directory, files.name(entry)}, entry, kind);
}

}  // namespace dirwatch
