#include "watch/apply/root_tracker.h"

#include "sys/error.h"
#include "watch/disk/authors.h"

namespace dirwatch {

void RootTracker::locate() {
  Result work;
  for (const uint64_t id : core_.rescans.take_roots()) {
    const Root* root = core_.tree.find(id);
    if (root == nullptr || root->presence == Root::Presence::Abandoned) continue;
    const bool looks = options_.looks_at_files();
    work.roots.push_back({id, root->path, looks && !root->scope, looks && !root->was_directory()});
  }
  start(locating_, std::move(work), !mount_points_ && wants_mounts(), options_.uses_inotify());
}

void RootTracker::start(sys::Background<Result>& job, Result work, bool with_mounts, bool watches) {
  auto find = [work = std::move(work), options = options_, recall = core_.listener.recaller(),
               kernel = core_.kernel, with_mounts, watches]() mutable {
    if (with_mounts) work.mount_points = kernel->mount_points();
    const uint32_t mask = content_mask(options.takes_files);
    for (Found& found : work.roots) {
      found.place = watches ? locate_and_watch(*kernel, found.path, mask, found.awaits_file)
                            : WatchedLocation{dirwatch::locate(*kernel, found.path)};
      if (found.needs_recall && recall) found.recall(recall, options);
    }
    return std::move(work);
  };
  job.start(core_.kernel, std::move(find));
}

/// What is out of scope now is left out, so that its absence from a listing is no deletion.
void RootTracker::Found::recall(const Recall& recall, const WatchOptions& options) {
  const Scope file_scope(options.filter, options.own_files, place.location.real, true);
  const Scope directory_scope(options.filter, options.own_files, place.location.real, false);
  const size_t name_at = path.rfind('/');
  const size_t below_at = sys::join(path, "").size() - 1;
  std::string prefix;
  FileTable* files = nullptr;
  recall(path, [&](const KnownFile& known) {
    const std::string_view file = known.path;
    const bool is_itself = file == path;
    // Only a PATH that lies above this one can have reported its directory.
    if (is_itself && known.type == FileType::Directory) return;
    const Scope& scope = is_itself ? file_scope : directory_scope;
    Recalled& recalled = is_itself ? as_file : as_directory;
    const std::string_view below = file.substr(is_itself ? name_at : below_at);
    const bool is_directory = known.type == FileType::Directory;
    if (is_directory ? !options.directories || !scope.selects_directory(below)
                     : !scope.selects_file(below)) {
      return;
    }
    if (sys::directory_prefix(file) != prefix) {
      prefix = sys::directory_prefix(file);
      files = scope.covers(below, is_directory)
                  ? &recalled[std::string(sys::directory_prefix(below))]
                  : nullptr;
    }
    if (files == nullptr) return;
    FileEntry& entry = files->add(sys::base_name(file), {.stamp = known.stamp, .type = known.type});
    entry.standing.absorb();
    if (options.keeps_status) files->status(entry) = known.status;
  });
}

bool RootTracker::finish_locating() {
  std::optional<Result> result = core_.queue.look([&] { return locating_.take(); });
  if (!result) return false;
  if (result->mount_points) mount_points_ = std::move(result->mount_points);
  for (Found& found : result->roots) {
    if (Root* root = core_.tree.find(found.id)) {
      adopt(*root, std::move(found));
      core_.tree.recount(*root);
    }
  }
  if (next_sync_ == kNever && !options_.scan_only && options_.sync_interval > 0s) {
    next_sync_ = core_.now + options_.time_between_syncs();
  }
  return true;
}

void RootTracker::adopt(Root& root, Found found) {
  using enum Root::Presence;
  // The events that lead up to its departure are still to be handled, and then it is located anew.
  if (reconciler_.detach_if_departing(root.top)) return;

  const Location& location = found.place.location;
  const bool is_first = root.presence == Unlocated;
  const bool moved = is_first || location != root.location;
  // A file that comes and goes under one name stays in view of the watch on its directory.
  const bool stays_in_view =
      !moved || (root.is_file && !is_first && location.anchors == root.location.anchors &&
                 (location.is_file || location.error != 0));
  const bool gives_up = options_.sync_interval == 0s && !options_.scan_only &&
                        (location.error != 0 || (!is_first && moved));
  if (location.error != 0 ? is_first || location.error != root.location.error : gives_up) {
    warn_of_absence(root, location.error != 0 ? location.error : ENOENT);
  }
  if (gives_up || !stays_in_view) reconciler_.detach(root.top);

  unbind_anchors(root);
  core_.tree.relocate(root, std::move(found.place.location));
  const std::vector<Anchor>& anchors = root.location.anchors;
  if (!gives_up) root.anchor_watches = std::move(found.place.watches);
  for (const WatchedName& it : root.anchor_watches) core_.watches.anchors.add(it, root.id, root);
  // For --who, the processes are noted that work where a PATH's file is or will be.
  Authors* authors = core_.listener.authors();
  if (authors != nullptr && (root.location.is_file || root.location.error != 0) && !anchors.empty())
    authors->cover(anchors.back().directory);
  const bool is_file = root.location.is_file;
  if (!(is_file ? found.as_directory : found.as_file).empty()) move_in(root, !is_file, found);
  if (gives_up || root.location.error != 0) {
    root.presence = gives_up ? Abandoned : Missing;
    root.mode = ScanMode::Report;
    return core_.polls.set_polled(root.top, false);
  }
  root.presence = stays_in_view && root.presence != Located ? InView : Located;
  if (moved) move_in(root, is_file, found);
  if (!options_.looks_at_files()) {
    root.presence = InView;
    root.top.device = root.location.device;
    return;
  }
  core_.rescans.scan(root.top, EventKind::Existing);
  awaiting_scan_.push_back(root.id);
}

/// Its ignore watches go too. The scan that follows a new location brings them back.
void RootTracker::unbind_anchors(Root& root) {
  for (const WatchedName& it : root.ignore_watches) core_.watches.ignore_files.erase(it, root.id);
  for (const WatchedName& it : root.anchor_watches) core_.watches.anchors.erase(it, root.id);
  root.ignore_watches.clear();
  root.anchor_watches.clear();
}

void RootTracker::warn_of_absence(const Root& root, int error) {
  if (options_.until && sys::is_absent(error)) return;
  const std::string what =
      !sys::is_absent(error) ? sys::formatted("cannot read {}: {}", root.path, sys::describe(error))
      : root.presence == Root::Presence::Unlocated ? root.path + " does not exist"
                                                   : root.path + " is gone";
  core_.warn("{}{}", what,
             options_.scan_only            ? ""
             : options_.sync_interval > 0s ? "; waiting for it"
                                           : "; giving up, as --sync-interval is 0");
}

/// Prepares a root for its first scan at a new location.
void RootTracker::move_in(Root& root, bool is_file, Found& found) {
  if (root.scope && is_file != root.is_file) reconciler_.remove(root.top, EventKind::Deleted);
  root.is_file = is_file;
  root.prefix = is_file ? std::string(sys::directory_prefix(root.path)) : sys::join(root.path, "");
  root.scope =
      std::make_shared<Scope>(options_.filter, options_.own_files, root.location.real, is_file);
  root.top.mount_gone = core_.mounts.check(root.location.real, root.location.mount_point);
  for (auto& [prefix, files] : is_file ? found.as_file : found.as_directory)
    root.top.descend(prefix).files = std::move(files);
}

void RootTracker::on_scan_end() {
  for (const uint64_t id : std::exchange(awaiting_scan_, {})) {
    Root* root = core_.tree.find(id);
    if (root == nullptr || !root->found()) continue;
    root->presence = Root::Presence::InView;
    root->mode = ScanMode::Report;
    core_.tree.recount(*root);
  }
}

void RootTracker::let_go(Root& root) {
  reconciler_.detach(root.top);
  unbind_anchors(root);
  root.presence = Root::Presence::Unlocated;
}

void RootTracker::sync() {
  if (std::optional<Result> result = syncing_.take()) {
    for (const Found& found : result->roots) {
      Root* root = core_.tree.find(found.id);
      if (root != nullptr && root->location != found.place.location) core_.rescans.locate(*root);
    }
    if (result->mount_points) compare_mounts(std::move(*result->mount_points));
    core_.rescans.on_sync();
  }
  reconciler_.links.finish_sync(
      [&](Link& link) { reconciler_.follow_again(*link.holder, link.name, EventKind::Existing); });
  if (core_.now < next_sync()) return;
  reconciler_.links.start_sync();
  next_sync_ = core_.now + options_.time_between_syncs();
  Result work;
  for (const auto& [id, root] : core_.tree.roots()) work.roots.push_back({root.id, root.path});
  start(syncing_, std::move(work), wants_mounts(), false);
}

/// Mounting on a file or a sub-directory sends no event.
void RootTracker::compare_mounts(std::set<std::string> mount_points) {
  std::vector<std::string> changed;
  std::ranges::set_symmetric_difference(mount_points, mount_points_.value_or(mount_points),
                                        std::back_inserter(changed));
  mount_points_ = std::move(mount_points);
  for (const std::string& point : changed) {
    reconciler_.links.on_mount(point);
    for (auto& [id, root] : core_.tree.roots()) {
      if (root.found() && sys::is_within(point, root.location.real)) core_.rescans.locate(root);
    }
  }
}

void RootTracker::stop() {
  for (auto& [id, root] : core_.tree.roots()) let_go(root);
  syncing_ = {};
  next_sync_ = kNever;
  mount_points_.reset();
}

}  // namespace dirwatch
