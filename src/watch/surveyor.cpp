#include "watch/surveyor.h"

#include <algorithm>

#include "sys/error.h"

namespace dirwatch {

void Surveyor::start() {
  launch(survey_, std::exchange(work_.to_survey, {}), work_.options.uses_inotify(),
         !mount_points_ && wants_mounts());
}

void Surveyor::launch(Background<Result>& job, const std::set<uint64_t>& ids, bool with_watches,
                      bool with_mounts) {
  std::vector<std::pair<uint64_t, std::string>> paths;
  for (const uint64_t id : ids) {
    const auto root = work_.roots.find(id);
    if (root != work_.roots.end() && !root->second.abandoned) {
      paths.emplace_back(id, root->second.path);
    }
  }
  job.start(work_.kernel, [=, paths = std::move(paths)](Kernel& kernel) {
    Result result;
    if (with_mounts) result.mount_points = kernel.mount_points();
    for (const auto& [id, path] : paths) {
      result.surveys.emplace_back(
          id, with_watches ? locate_and_watch(kernel, path) : Survey{locate(kernel, path)});
    }
    return result;
  });
}

bool Surveyor::finish() {
  std::optional<Result> result = survey_.take();
  if (!result) return false;
  if (result->mount_points) mount_points_ = std::move(result->mount_points);
  work_.inbox.pull();
  for (auto& [id, survey] : result->surveys) adopt(work_.roots.at(id), std::move(survey));
  find_rivals();
  if (next_sync_ == kNever && !work_.options.scan_only && work_.options.sync_interval > 0s) {
    next_sync_ = work_.now + work_.options.time_between_syncs();
  }
  return true;
}

void Surveyor::adopt(Root& root, Survey survey) {
  for (const int wd : survey.watches) work_.bindings.discard(wd);
  for (const int wd : survey.spare_watches) work_.bindings.discard(wd);
  // The events that lead up to its departure are still to be handled, and then it is surveyed anew.
  if (work_.detach_if_departing(root.top)) return;

  const Location& location = survey.location;
  const bool moved = !root.surveyed || location != root.location;
  // A file that comes and goes under one name stays in view of the watch on its directory.
  const bool same_file_name = root.is_file && root.surveyed &&
                              location.anchors == root.location.anchors &&
                              (location.is_file || location.error != 0);
  if (location.error != 0 && (!root.surveyed || location.error != root.location.error)) {
    tell_of_absence(root, location.error);
  }
  root.abandoned = work_.options.sync_interval == 0s && !work_.options.scan_only &&
                   (location.error != 0 || (root.surveyed && moved));
  if (root.abandoned && location.error == 0) tell_of_absence(root, ENOENT);
  if (root.abandoned || (moved && !same_file_name)) {
    work_.detach_subtree(root.top);
    root.in_view = false;
  }

  work_.bindings.unbind_anchors(root);
  root.location = std::move(survey.location);
  root.surveyed = true;
  if (!root.abandoned) root.anchor_watches = std::move(survey.watches);
  work_.bindings.bind_anchors(root);
  if (root.found()) {
    if (moved) settle_in(root);
    work_.to_scan[&root.top] = EventKind::Existing;
  } else {
    root.mode = ScanMode::Report;
    root.top.polled = false;
    work_.to_poll.erase(&root.top);
  }
}

void Surveyor::tell_of_absence(const Root& root, int error) {
  const WatchOptions& options = work_.options;
  const std::string what =
      !sys::is_absent(error) ? sys::formatted("cannot read {}: {}", root.path, sys::describe(error))
      : root.surveyed        ? root.path + " is gone"
                             : root.path + " does not exist";
  if (options.scan_only) {
    work_.warn("{}", what);
  } else {
    work_.warn(
        "{}; {}", what,
        options.sync_interval > 0s ? "waiting for it" : "giving up, as --sync-interval is 0");
  }
}

/// Prepares a root for its first scan at a new location.
void Surveyor::settle_in(Root& root) {
  const bool is_first = root.scope == nullptr;
  const bool is_file = root.location.is_file;
  if (!is_first && is_file != root.is_file) reconciler_.remove(root.top, EventKind::Deleted);
  root.is_file = is_file;
  root.prefix = is_file ? std::string(sys::directory_prefix(root.path)) : sys::join(root.path, "");
  root.scope = std::make_shared<Scope>(work_.options.filter, work_.options.own_files,
                                       root.location.real, is_file);
  mounts_.check(root);
  if (is_first) recall(root);
}

/// Fills the tree with what earlier runs delivered. What is out of scope now is left out, so that
/// its absence from a listing is no deletion.
void Surveyor::recall(Root& root) {
  std::string prefix;
  Directory* directory = nullptr;
  work_.listener.recall(root.path, [&](std::string_view path, FileType type, const Stamp& stamp) {
    if ((path == root.path) != root.is_file) return;
    const std::string_view below = root.below(path);
    if (sys::directory_prefix(below) != prefix) {
      prefix = sys::directory_prefix(below);
      directory = &root.top;
      for (size_t begin = 1, end = 0;
           directory != nullptr && (end = prefix.find('/', begin)) != std::string::npos;
           begin = end + 1) {
        directory = root.scope->enters(below.substr(0, end))
                        ? &directory->child_or_new(below.substr(begin, end - begin))
                        : nullptr;
      }
    }
    const bool selected = type == FileType::Directory
                              ? work_.options.directories && root.scope->selects_directory(below)
                              : root.scope->selects_file(below);
    if (directory == nullptr || !selected) return;
    directory->files.add(sys::base_name(path),
                         {.stamp = stamp, .type = type, .announced = true, .current = true});
  });
}

void Surveyor::sync() {
  if (std::optional<Result> result = check_.take()) {
    for (const auto& [id, survey] : result->surveys) {
      const auto root = work_.roots.find(id);
      if (root != work_.roots.end() && root->second.location != survey.location) {
        work_.to_survey.insert(id);
      }
    }
    if (result->mount_points) compare_mounts(std::move(*result->mount_points));
    for (Directory* directory : std::exchange(work_.to_retry, {})) {
      if (directory->parent == nullptr) {
        work_.to_survey.insert(directory->root.id);
      } else {
        work_.to_scan.emplace(directory, EventKind::Existing);
      }
    }
  }
  if (work_.now < next_sync()) return;
  next_sync_ = work_.now + work_.options.time_between_syncs();
  std::set<uint64_t> all;
  for (const auto& [id, root] : work_.roots) all.insert(id);
  launch(check_, all, false, wants_mounts());
}

/// Mounting on a sub-directory sends no event.
void Surveyor::compare_mounts(std::set<std::string> mount_points) {
  std::vector<std::string> changed;
  std::ranges::set_symmetric_difference(mount_points, mount_points_.value_or(mount_points),
                                        std::back_inserter(changed));
  mount_points_ = std::move(mount_points);
  for (const std::string& point : changed) {
    for (const auto& [id, root] : work_.roots) {
      if (root.found() && sys::is_within(point, root.location.real)) work_.to_survey.insert(id);
    }
  }
}

bool Surveyor::wants_mounts() const {
  return !work_.options.scan_only && work_.options.filter->reaches(2);
}

void Surveyor::stop() {
  check_.abandon();
  next_sync_ = kNever;
  mount_points_.reset();
}

void Surveyor::find_rivals() {
  std::multimap<std::string_view, Root*> by_real_path;
  for (auto& [id, root] : work_.roots) {
    root.rivals.clear();
    if (root.scope) by_real_path.emplace(root.location.real, &root);
  }
  for (const auto& [real, root] : by_real_path) {
    for (std::string_view above = real;; above = sys::parent_of(above)) {
      for (auto [at, end] = by_real_path.equal_range(above); at != end; ++at) {
        Root* other = at->second;
        if (other->id < root->id) root->rivals.push_back(other);
        if (other->id > root->id && above != real) other->rivals.push_back(root);
      }
      if (above == "/") break;
    }
  }
}

}  // namespace dirwatch
