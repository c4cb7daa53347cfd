#include "watch/tree/reporter.h"

#include <climits>

#include "sys/log.h"
#include "watch/disk/authors.h"

namespace dirwatch {

void Reporter::arrived(FileRef& file, const Arrival& arrival, FileType type,
                       const sys::FileInfo& info) {
  Directory& directory = file.directory;
  const Stamp stamp = file.stamp_of(info);
  FileEntry& entry = directory.files.find_or_add(file.name);
  const int64_t former_size = entry.standing.is_announced() ? entry.stamp.size_or_zero() : 0;
  const bool is_news =
      entry.type != type || arrival.origin || !is_alike(directory, file.name, entry, stamp);
  // If the name was that of a file, then only the PATH which reports that can have announced it.
  if (type == FileType::Directory && entry.type != type &&
      tree_.is_covered_earlier(directory.root, file.path, FileType::File)) {
    entry.standing = {};
  }
  entry.type = type;
  entry.is_recent = true;
  // A file that is renamed twice in a row is never seen under the name in between.
  entry.stamp = !stamp.known() && arrival.origin ? arrival.origin->stamp : stamp;
  if (options_.keeps_status) {
    FileStatus& status = directory.files.status(entry);
    status = {.reported = status.reported};
    status.update(info);
  }
  if (is_news) return added(file, entry, arrival, former_size);
  sys::trace("skipped {}: its size and mtime are as before", file.path);
  new_access(directory, entry);
}

void Reporter::added(FileRef& file, FileEntry& entry, const Arrival& arrival, int64_t former_size) {
  announce(file, entry, arrival, former_size);
  new_access(file.directory, entry);
}

void Reporter::announce(FileRef& file, FileEntry& entry, const Arrival& arrival,
                        int64_t former_size) {
  Directory& directory = file.directory;
  const EventKind kind = arrival.kind.value_or(EventKind::Existing);
  // Where sizes are summed up, a file that has been counted must not drop out by shrinking.
  const bool is_counted = options_.takes_unfinished && entry.standing.is_announced();
  const auto is_exempt = [&] { return is_counted || is_companion(directory, file.name); };
  if (options_.directories && directory.root.may_overlap) remove_namesake(file, entry.type);
  tree_.failed.extract(file.path);
  const WallTime found_at = context_.wall_time - (context_.now - arrival.since);
  if (const auto why = why_unwanted(directory.files, entry, found_at, !arrival.was_there);
      !why.empty() && !is_exempt()) {
    sys::trace("skipped {}: it {}", file.path, why);
    return entry.standing.pass_over();
  }
  const bool is_rewrite = entry.standing.is_taken();
  const bool is_repeat = entry.standing.has_been_news();
  const bool has_kind = options_.events.has(kind);
  const Novelty novelty = entry.standing.announce(has_kind);
  if (options_.keeps_status) {
    FileStatus& status = directory.files.status(entry);
    if (!is_rewrite || !options_.events.has(EventKind::Attrib)) status.reported = status.access;
  }
  if (is_rewrite && options_.new_only && !is_exempt())
    return sys::trace("skipped {}: it is not new", file.path);
  if (!has_kind) {
    sys::trace("skipped {}: {} is not selected", file.path, name_of(kind));
    if (!options_.keeps_state) return;
  }
  Entry news{change_for(directory, entry, std::move(file.path), kind)};
  Change& change = news.change;
  change.is_guess = arrival.verdict.is_guess;
  change.reopenings = arrival.reopenings;
  change.waited = std::max(context_.now - arrival.waiting_since(), Duration{});
  change.novelty = novelty;
  change.was_known = novelty == Novelty::Changed;
  change.is_repeat = is_repeat;
  change.former_size = former_size;
  change.status = directory.files.status_of(entry);
  find_origin(change, arrival);
  if (options_.keeps_status) directory.files.status(entry) = change.status;
  if (arrival.was_there || options_.scan_only) {
    const bool has_old_mtime = entry.is_backdated || change.novelty == Novelty::Renamed;
    change.changed_at = has_old_mtime ? change.status.ctime : change.stamp.mtime;
  }

  const bool is_selected =
      options_.events.selects(kind, change.novelty) || (has_kind && is_exempt());
  if (has_kind && !is_selected) {
    sys::trace("skipped {}: it is {}, which is not selected", change.path, name_of(change.novelty));
  } else if (is_selected && sys::tracing &&
             !tree_.is_covered_earlier(directory.root, change.path, entry.type)) {
    sys::trace("released {}: it {}", change.path, arrival.verdict.reason);
  }
  pass_on(directory.root, std::move(news), is_selected);
}

/// A PATH that lies in a later one reports its own name as a file, and the later one reports that
/// name as a directory. Either may be the first to see one turn into the other, and the removal has
/// to come before the arrival. The other may also have the newer view, so it then looks again.
void Reporter::remove_namesake(const FileRef& file, FileType type) {
  if (tree_.is_covered_earlier(file.directory.root, file.path, type)) return;
  for (Directory* other : tree_.directories_of(file.path)) {
    FileEntry* known = other->files.find(file.name);
    if (known == nullptr || !known->standing.is_announced() ||
        (known->type == FileType::Directory) == (type == FileType::Directory)) {
      continue;
    }
    removed({*other, file.name}, *known, EventKind::Deleted);
    known->standing = {};
    rescans_.scan_name(*other, std::string(file.name), EventKind::Existing);
  }
}

void Reporter::find_origin(Change& change, const Arrival& arrival) {
  if (!options_.tracks_renames || change.kind == EventKind::CloseWrite) return;
  const std::optional<Origin>& origin = arrival.origin;
  Departed::File former = departed_.take(change.type, origin ? origin->stamp : change.stamp);
  if (origin) {
    former.path =
        !change.stamp.known() || origin->stamp.same_but_for_mtime(change.stamp) ? origin->path : "";
  }
  if (former.path.empty() || former.path == change.path) return;
  change.novelty = Novelty::Renamed;
  change.from = std::move(former.path);
  if (former.access != kUnknownAccess && options_.events.has(EventKind::Attrib)) {
    change.status.reported = former.access;
  }
}

bool Reporter::has_new_access(const FileTable& files, const FileEntry& entry) const {
  if (!options_.events.has(EventKind::Attrib) || !entry.standing.is_announced()) return false;
  const FileStatus status = files.status_of(entry);
  return status.known() && status.access != status.reported;
}

void Reporter::new_access(Directory& directory, const FileEntry& entry) {
  if (!has_new_access(directory.files, entry)) return;
  FileStatus& status = directory.files.status(entry);
  Change change = change_for(directory, entry, directory.path(entry), EventKind::Attrib);
  change.novelty = Novelty::Attributes;
  change.was_known = true;
  change.is_repeat = entry.standing.has_been_news();
  change.former_size = entry.stamp.size_or_zero();
  change.status = status;
  change.changed_at = status.ctime;
  status.reported = status.access;
  if (is_companion(directory, change.name())) return;
  // A state that has no mode for the file takes this one in without a word.
  const bool is_for_user = directory.root.mode == ScanMode::Report &&
                           change.status.reported != kUnknownAccess &&
                           why_unwanted(directory.files, entry, context_.wall_time).empty();
  pass_on(directory.root, {std::move(change)}, is_for_user);
}

void Reporter::writing(const FileRef& file, const Stamp& stamp, const FileStatus& status) {
  if (!options_.stat_filter.why_unwanted(stamp, status.ctime, context_.wall_time, true).empty())
    return;
  Change change = change_for(file.directory, {.stamp = stamp}, file.path, EventKind::Modify);
  change.novelty = Novelty::Writing;
  change.status = status;
  pass_on(file.directory.root, {std::move(change)}, true);
}

bool Reporter::is_companion(const Directory& directory, std::string_view name) const {
  return options_.filter->is_companion(directory.root.below(directory.path(name)));
}

std::string_view Reporter::why_unwanted(const FileTable& files, const FileEntry& entry,
                                        WallTime found_at, bool was_seen_written) const {
  if (entry.type == FileType::Directory) return {};
  return options_.stat_filter.why_unwanted(entry.stamp, files.status_of(entry).ctime, found_at,
                                           was_seen_written);
}

bool Reporter::is_alike(const Directory& directory, std::string_view name, const FileEntry& before,
                        const Stamp& now) const {
  return options_.compare_mtime && before.standing.is_taken() && before.standing.is_current() &&
         now.known() && before.stamp.size == now.size && before.stamp.mtime == now.mtime &&
         !is_companion(directory, name);
}

void Reporter::absorbed(Directory& directory, FileEntry& entry) {
  entry.standing.pass_over();
  // A placeholder that is too small is no part of the baseline, so that it is new when it is full.
  // Nor is a file that is too old, unless its size is needed to tell how much it grows.
  const bool is_unwanted = options_.takes_unfinished
                               ? options_.stat_filter.is_too_small(entry.stamp)
                               : !why_unwanted(directory.files, entry, entry.stamp.mtime).empty();
  if (is_unwanted && !is_companion(directory, directory.files.name(entry))) return;
  if (options_.keeps_status &&
      (!entry.standing.is_announced() || !options_.events.has(EventKind::Attrib))) {
    directory.files.status(entry).reported = directory.files.status(entry).access;
  }
  entry.standing.absorb();
  if (sys::tracing) sys::trace("skipped {}: it was there before the watch", directory.path(entry));
  if (!options_.keeps_state) return;
  Change change = change_for(directory, entry, directory.path(entry), EventKind::Existing);
  change.status = directory.files.status_of(entry);
  pass_on(directory.root, {std::move(change)}, false);
}

void Reporter::retimed(const FileRef& file, FileEntry& entry, const sys::FileInfo& info) {
  const WallTime former = std::exchange(entry.stamp.mtime, info.mtime);
  if (!options_.keeps_state && !options_.takes_files) return;
  if (tree_.is_covered_earlier(file.directory.root, file.path, entry.type)) return;
  Change change = change_for(file.directory, entry, file.path, EventKind::Existing);
  change.status.ctime = info.ctime;
  renames.pass_on({std::move(change), Receipt::Outcome::Retimed, former});
}

void Reporter::removed(FileRef file, const FileEntry& entry, EventKind kind,
                       const sys::Access& access) {
  const Root& root = file.directory.root;
  const bool is_news = root.mode == ScanMode::Report;
  tree_.failed.extract(file.path);
  if (is_news && kind != EventKind::Delete) departed(file, entry, access);
  Change change = change_for(root.top, entry, std::move(file.path), kind);
  change.novelty = Novelty::Removed;
  change.was_known = is_news;
  pass_on(root, {std::move(change)}, is_news && options_.events.has(kind));
}

void Reporter::departed(const FileRef& file, const FileEntry& entry, const sys::Access& access) {
  if (options_.tracks_renames && entry.standing.is_known() &&
      !tree_.is_covered_earlier(file.directory.root, file.path, entry.type)) {
    departed_.add(entry, {file.path, access, context_.now});
  }
}

void Reporter::private_name(const Directory& directory, std::string_view name, EventKind kind) {
  context_.listener.on_private_name(change_for(directory, {}, directory.path(name), kind));
}

void Reporter::note_long_path(Directory& directory) {
  if (std::exchange(directory.told_of_long_paths, true)) return;
  context_.warn("skipping paths longer than PATH_MAX ({} bytes) in {}", PATH_MAX,
                directory.shown_path());
}

/// The events of a file that a symlink leads to come under its real name.
void Reporter::find_author(Authors& authors, const Root& root, Change& change) {
  for (const Directory* directory : tree_.directories_of(change.path)) {
    if (&directory->root != &root || directory->polled) continue;
    const Link* link = directory->link(change.name());
    const std::string_view real = root.is_file                            ? root.location.real
                                  : link != nullptr && link->ends_at_file ? link->target.real
                                                                          : change.path;
    const uint64_t id = root.is_file || real != change.path
                            ? authors.cover(std::string(sys::parent_of(real)))
                            : directory->author_id;
    change.author = authors.take(id, sys::base_name(real), change.kind);
  }
}

Change Reporter::change_for(const Directory& directory, const FileEntry& entry, std::string path,
                            EventKind kind) const {
  const Root& root = directory.root;
  const bool is_root = path.size() == root.path.size();
  const size_t below_at = is_root ? path.rfind('/') + 1 : path.find('/', root.path.size() - 1) + 1;
  return {.kind = kind,
          .type = entry.type,
          .file_system = directory.file_system,
          .may_probe = !kNotices.has(kind) && options_.may_probe(directory.file_system),
          .is_root = is_root,
          .below_at = static_cast<uint32_t>(below_at),
          .path = std::move(path),
          .stamp = entry.stamp,
          .time = context_.wall_time};
}

void Reporter::pass_on(const Root& root, Entry&& news, bool is_for_user) {
  Change& change = news.change;
  if (tree_.is_covered_earlier(root, change.path, change.type)) return;
  Authors* authors = is_for_user ? context_.listener.authors() : nullptr;
  if (authors != nullptr) find_author(*authors, root, change);
  if (!is_for_user) news.outcome = Receipt::Outcome::Noted;
  renames.pass_on(std::move(news));
}

}  // namespace dirwatch
