#include "watch/disk/lister.h"

#include <algorithm>
#include <climits>
#include <utility>

#include "model/own_names.h"
#include "sys/ensure.h"
#include "sys/log.h"
#include "watch/disk/location.h"

namespace dirwatch {
namespace {

/// A PATH is followed by name. Below one, only a name that a listing has found to be a link is.
sys::Follow follow_at(std::string_view prefix, const CrawlTarget& target, const Detour* detour) {
  const size_t followed = detour != nullptr ? detour->prefix_size : target.below_at;
  return prefix.size() == followed ? sys::Follow::Yes : sys::Follow::No;
}

/// The inodes of dirwatch's own files. There is no list if it has directories or batch files too,
/// since only the way to a file tells whether it is among those.
std::optional<std::vector<uint64_t>> own_inodes(Kernel& kernel, const Scope& scope) {
  std::vector<uint64_t> inodes;
  for (const OwnFile& own : scope.own_places()) {
    const sys::FileInfo info = kernel.stat(own.path, sys::Follow::No);
    if (own.suffix || info.type == FileType::Directory) return std::nullopt;
    inodes.push_back(info.inode);
  }
  return inodes;
}

/// What can be proved of a file that may be on either.
FileSystem weaker_of(const FileSystem& a, const FileSystem& b) {
  return {a.is_remote || b.is_remote, std::max(a.identity, b.identity),
          std::max(a.mtimes, b.mtimes), std::max(a.directory_times, b.directory_times),
          a.is_nfs() || b.share == sys::Share::None ? a.share : b.share};
}

}  // namespace

Lister::Lister(Kernel& kernel, const Crawl::Plan& plan, const CrawlTarget& target,
               std::string prefix, std::optional<Parent> parent, Scratch& scratch)
    : kernel_(kernel),
      plan_(plan),
      is_target_(!parent),
      listing_{.target = &target, .prefix = std::move(prefix)},
      stamper_(kernel, plan, listing_, is_target_) {
  sys::ensure(listing_.prefix.ends_with('/'), "the prefix of a listing ends in a slash");
  // A trailing slash would make the kernel follow a symlink whatever the flags say.
  const std::string path(sys::parent_of(listing_.prefix));
  listing_.detour = parent ? parent->detour : target.detour;
  listing_.is_partial = is_target_ && !target.only.empty();
  const sys::Follow follow = follow_at(listing_.prefix, target, listing_.detour.get());
  listing_.time = kernel.wall_time();
  directory_ = kernel.open_directory(path, follow);
  const sys::FileInfo info = directory_->info(sys::Cache::Use);
  listing_.error = info.error == ELOOP ? ENOTDIR : info.error;
  IgnoreTree* ignore_tree = target.scope->ignore_tree();
  if (ignore_tree != nullptr && sys::is_absent(listing_.error)) ignore_tree->forget(below());
  if (info.error != 0) return;

  listing_.starts_mount = info.starts_mount(parent ? parent->device : info.device);
  if (plan.stays_on_mount && listing_.starts_mount && listing_.prefix.size() > target.below_at) {
    listing_.error = ENOENT;
    return;
  }
  listing_.opened = true;
  listing_.device = info.device;
  const Parent known = parent.value_or(Parent{target.device, target.file_system});
  // A link may lead into the middle of an export. One to a file may have lent its file system.
  const bool is_linked = is_target_ ? target.has_links : follow == sys::Follow::Yes;
  const bool is_as_known = known.device == info.device && !is_linked && !kernel.starts_export(info);
  listing_.file_system = is_as_known ? known.file_system : directory_->file_system();
  if (listing_.file_system.inotify_sees_all() ? plan.watch_local : plan.watch_remote) {
    listing_.watch = kernel.add_watch(
        path, content_mask(plan.takes_files) | (follow == sys::Follow::Yes ? 0 : IN_DONT_FOLLOW));
  }
  if (ignore_tree != nullptr && !listing_.is_partial) {
    auto watches = IgnoreReader(kernel, *target.scope, plan.watch_local).read(below(), real_path());
    listing_.ignore_watches = std::move(watches.names);
    listing_.added_watches = std::move(watches.spare);
  }
  ask_for_attributes();
  FileTable& files = scratch.files;
  read_names(files);
  check_for_change(info);
  if (is_target_ && target.baseline.files) apply_baseline(files);
  if (!link_names_.empty() || listing_.is_partial) follow_links(scratch);
  // A copy has no spare capacity, which counts in many small tables. A large one is not worth it.
  constexpr size_t kLargeTable = 4096;
  size_ = files.size();
  listing_.files = size_ < kLargeTable ? files : std::exchange(files, {});
  if (plan.keeps_status) listing_.files.make_statuses();
}

std::string Lister::real_path() const {
  const std::string_view path = sys::parent_of(listing_.prefix);
  if (listing_.detour) return listing_.detour->real_path_of(path);
  return std::string(
      sys::parent_of(sys::join(listing_.target->scope->real_path(), below().substr(1))));
}

/// One listing of a share brings the attributes of hundreds of files, which would otherwise cost a
/// request each, or be up to a minute old. An NFS client has to be kept from using its cache for
/// that, which does not pay if only a few held files are to be looked at.
void Lister::ask_for_attributes() {
  constexpr size_t kFilesPerRequest = 100;
  const FileSystem& file_system = listing_.file_system;
  if (!file_system.is_remote || file_system.share == sys::Share::None) return;
  const CrawlTarget& target = *listing_.target;
  has_fresh_attributes_ = target.baseline.stamp == DirectoryStamp::None || !target.baseline.files ||
                          target.closely.size() * kFilesPerRequest > target.baseline.files->size();
  if (has_fresh_attributes_ && file_system.is_nfs()) directory_->drop_cached_names();
}

void Lister::read_names(FileTable& scratch) {
  const Scope& scope = *listing_.target->scope;
  std::string below = this->below();
  const size_t name_at = below.size();
  scratch.clear();
  listing_.names = 1;  // Not even an empty directory matches a baseline that has no digest.
  // An NFS client goes on asking for attributes with the names only while it sees them used.
  constexpr size_t kNamesPerUse = 8;
  const bool shows_use = has_fresh_attributes_ && listing_.file_system.is_nfs();
  size_t count = 0;
  const sys::NameVisitor visit = [&](std::string_view name, std::optional<FileType> type) {
    if (listing_.file_system.is_remote) listing_.names += std::hash<std::string_view>{}(name);
    if (shows_use && ++count % kNamesPerUse == 0) directory_->stat(name.data(), sys::Cache::Use);
    if (!type) {
      const sys::FileInfo info = directory_->stat(name.data(), sys::Cache::Use);
      stamper_.note_failure(info.error);
      type = info.type;
    }
    if (is_partial_name(name)) listing_.own_names.emplace_back(name);
    if (type == FileType::Other) return;
    below.resize(name_at);
    below += name;
    if (type == FileType::Symlink && plan_.follows_links) {
      if (!scope.may_select(below)) return;
      const bool is_long = listing_.prefix.size() + name.size() >= PATH_MAX;
      listing_.has_long_paths |= is_long;
      if (!is_long) link_names_.emplace_back(name);
      return;
    }
    const bool is_directory = type == FileType::Directory;
    const bool enter = is_directory && scope.enters(below);
    const bool list = is_directory ? plan_.list_directories && scope.selects_directory(below)
                                   : scope.selects_file(below);
    if ((enter || list) && listing_.prefix.size() + name.size() >= PATH_MAX) {
      listing_.has_long_paths = true;
      return;
    }
    if (!enter && !list && plan_.descend && sys::is_tracing()) {
      sys::trace("skipped {}{}: {}", listing_.prefix, name,
                 is_partial_name(name)                   ? "it is one of dirwatch's own files"
                 : scope.is_ignored(below, is_directory) ? "git ignores it"
                 : is_directory                          ? "it is a directory that is not entered"
                                                         : "it is not selected");
    }
    if ((enter || list) && listing_.detour && is_barred(name, *type)) return;
    if (enter) listing_.subdirectories.emplace_back(name);
    if (!list) return;
    FileEntry& entry = scratch.add(name, {.type = *type});
    // An SMB client forgets after a second what came with the names. Young files may need requests
    // of their own, which must not use that second up.
    if (has_fresh_attributes_ && !listing_.file_system.is_nfs() &&
        !stamper_.needs_close_look(directory_->stat(name.data(), sys::Cache::Use))) {
      stamper_.stamp(*directory_, scratch, entry, name, sys::Cache::Use);
    }
  };
  if (listing_.is_partial) {
    for (const std::string& name : listing_.target->only) visit(name, std::nullopt);
  } else if (const int error = directory_->read(visit)) {
    listing_.error = error;
  }
}

/// Behind a link, a plain name can be one of dirwatch's own files, or a directory that the way has
/// come through.
bool Lister::is_barred(std::string_view name, FileType type) {
  const Scope& scope = *listing_.target->scope;
  const std::string real = listing_.detour->real_path_of(listing_.prefix + std::string(name));
  if (type != FileType::Directory || !listing_.detour->has_passed(real, scope.real_path())) {
    return scope.is_own_place(real);
  }
  listing_.links.emplace(name,
                         Link{.target = {ELOOP, type, real}, .is_watched = true, .real = real});
  return true;
}

/// All the files of a directory are judged alike. So one that is linked from a mount which proves
/// less lowers that for all, and one that inotify cannot watch has the directory polled.
void Lister::follow_links(Scratch& scratch) {
  using enum LinkTracer::Watching;
  const Scope& scope = *listing_.target->scope;
  const std::string real = real_path();
  const FileSystem own = listing_.file_system;
  FileSystem weakest = listing_.is_partial ? weaker_of(own, listing_.target->file_system) : own;
  const int watch = listing_.watch;
  scratch.tracer.begin(watch <= 0 ? None : plan_.watch_remote ? All : Local);

  std::vector<std::pair<std::string_view, sys::FileInfo>> found;
  const auto own_files = plan_.is_last_look ? own_inodes(kernel_, scope) : std::nullopt;
  for (const std::string& name : link_names_) {
    const std::string path = listing_.prefix + name;
    const std::string_view below = std::string_view(path).substr(listing_.target->below_at - 1);
    // For one look at a file on the same mount that is too old to be waited for, the way is moot.
    if (own_files) {
      const sys::FileInfo info = kernel_.stat(path, sys::Follow::Yes);
      if (info.type == FileType::File && info.device == listing_.device &&
          std::ranges::count(*own_files, info.inode) == 0 &&
          !stamper_.may_be_unfinished(info, plan_.longest_wait)) {
        if (scope.selects_file(below)) found.emplace_back(name, info);
        continue;
      }
    }
    LinkTracer::Trace trace = scratch.tracer.trace(
        path, sys::join(real, name),
        stamper_.looks_closely_at(name) ? sys::Cache::Bypass : sys::Cache::Use);
    trace.link.real = sys::join(real, name);
    if (scope.is_own_place(trace.link.target.real)) {
      trace.link.ends_at_file = false;
    } else if (trace.info.type == FileType::File && scope.selects_file(below)) {
      found.emplace_back(name, trace.info);
      weakest = weaker_of(weakest, trace.file_system);
      if (listing_.watch > 0 && trace.watch <= 0) listing_.watch = trace.watch;
    } else if (trace.info.type == FileType::Directory && enter_link(name, trace.link)) {
      found.emplace_back(name, trace.info);
    }
    listing_.links.emplace(name, std::move(trace.link));
  }
  for (const int wd : scratch.tracer.take_watches()) listing_.added_watches.push_back(wd);
  if (listing_.watch != watch) listing_.added_watches.push_back(watch);
  if (weakest != own) listing_.own_file_system = std::exchange(listing_.file_system, weakest);
  for (const auto& [name, info] : found) {
    stamper_.stamp(*directory_, scratch.files, scratch.files.add(name, {.type = info.type}), name,
                   {.info = info}, sys::Follow::Yes);
  }
}

/// Makes a sub-directory of a link. Returns whether it gets an entry among the files too.
bool Lister::enter_link(const std::string& name, Link& link) {
  const Scope& scope = *listing_.target->scope;
  const bool enter = scope.enters(below() + name);
  const bool list = plan_.list_directories && scope.selects_directory(below() + name);
  if (!enter && !list) return false;
  Detour detour{listing_.prefix.size() + name.size() + 1, std::string(sys::parent_of(link.real)),
                link.target.real, listing_.detour};
  if (detour.has_passed(detour.to, scope.real_path())) {
    link.target.error = ELOOP;
    return false;
  }
  if (enter) {
    link.detour = std::make_shared<const Detour>(std::move(detour));
    listing_.subdirectories.push_back(name);
  }
  return list;
}

void Lister::check_for_change(const sys::FileInfo& before) {
  const FileSystem& file_system = listing_.file_system;
  listing_.stamp = directory_stamp(before, file_system);
  listing_.is_stamp_young = before.ctime > listing_.time - file_system.mtime_step();
  listing_.may_skip_names = !file_system.is_remote;
  // A second look at a remote directory is one more request, which a long-quiet one is spared. So
  // is one that has shown the same names as before, and one that had none to lose.
  if (!file_system.is_remote || listing_.target->is_all_news || before.ctime < listing_.time - 1h ||
      (is_target_ && listing_.names == listing_.target->baseline.names)) {
    return;
  }
  listing_.may_skip_names =
      directory_stamp(directory_->info(sys::Cache::Bypass), file_system) != listing_.stamp;
  if (listing_.may_skip_names) listing_.stamp = DirectoryStamp::None;
}

/// If the directory is as it was, known files keep their stamps, and stamp() passes them over. If
/// it is changing, the known files that were not listed are added, so that stamp() looks them up.
void Lister::apply_baseline(FileTable& files) {
  const CrawlTarget& target = *listing_.target;
  const FileTable& known = target.baseline.files.value();
  const bool is_as_before =
      listing_.stamp != DirectoryStamp::None && listing_.stamp == target.baseline.stamp;
  const std::set<std::string_view> links(link_names_.begin(), link_names_.end());
  for (size_t position = 0; position < known.size(); ++position) {
    const FileEntry& former = known[position];
    const std::string_view name = known.name(former);
    FileEntry* entry = files.find(name);
    if (entry == nullptr) {
      if (listing_.may_skip_names && former.type != FileType::Directory && !links.contains(name) &&
          target.scope->selects_file(below() + std::string(name))) {
        files.add(name).type = former.type;
      }
    } else if (is_as_before && former.standing.is_current() && former.type == entry->type &&
               !target.closely.contains(name)) {
      entry->stamp = former.stamp;
    }
  }
}

void Lister::stamp(size_t begin, size_t end) {
  sys::ensure(directory_ && end <= size_, "a listing is stamped before it is finished");
  for (size_t position = begin; position < end; ++position) {
    FileEntry& entry = listing_.files[position];
    if (entry.stamp.known()) continue;
    const std::string_view name = listing_.files.name(entry);
    const bool may_be_stale = !has_fresh_attributes_ && stamper_.looks_closely_at(name);
    stamper_.stamp(*directory_, listing_.files, entry, name,
                   may_be_stale ? sys::Cache::Bypass : sys::Cache::Use);
  }
}

/// A file that is a mount point needs a watch of its own, and then another look. If it is from a
/// mount that proves less, the rule for linked files holds.
void Lister::follow_mounted_files() {
  FileSystem weakest = listing_.file_system;
  for (const std::string& name : listing_.mounted_files) {
    const std::string path = listing_.prefix + name;
    const FileSystem its = kernel_.file_system(path);
    if (its.is_remote) weakest = weaker_of(weakest, its);
    if (listing_.watch <= 0) continue;
    const int watch = its.inotify_sees_all() || plan_.watch_remote
                          ? kernel_.watch_mounted_file(path, {listing_.watch, name})
                          : 0;
    if (watch <= 0) listing_.added_watches.push_back(std::exchange(listing_.watch, watch));
    listing_.files.find(name)->stamp = {};
  }
  if (weakest != listing_.file_system) {
    if (!listing_.own_file_system) listing_.own_file_system = listing_.file_system;
    listing_.file_system = weakest;
    for (FileEntry& entry : listing_.files) entry.stamp = {};
  }
  stamp(0, size_);
}

Listing Lister::finish() {
  if (!listing_.mounted_files.empty()) follow_mounted_files();
  directory_.reset();
  listing_.files.erase_if([](const FileEntry& entry) { return !entry.stamp.known(); });
  return std::move(listing_);
}

bool Lister::is_unchanged(Kernel& kernel, const CrawlTarget& target) {
  const Baseline& baseline = target.baseline;
  if (baseline.stamp == DirectoryStamp::None || baseline.files || target.has_links) return false;
  const sys::FileInfo info = kernel.stat(std::string(sys::parent_of(target.path)),
                                         follow_at(target.path, target, target.detour.get()),
                                         target.file_system.directory_times);
  return directory_stamp(info, target.file_system) == baseline.stamp;
}

Listing Lister::list_single_file(Kernel& kernel, const Crawl::Plan& plan,
                                 const CrawlTarget& target) {
  Listing listing{.target = &target, .prefix = target.path.substr(0, target.below_at)};
  const std::string_view below = std::string_view(target.path).substr(target.below_at - 1);
  const std::string_view name = below.substr(1);
  Stamper stamper(kernel, plan, listing, true);
  const sys::Cache cache =
      stamper.looks_closely_at(name) ? sys::Cache::Bypass : target.file_system.directory_times;
  sys::Probe probe{.info = kernel.stat(target.path, sys::Follow::Yes, cache)};
  const sys::FileInfo& info = probe.info;
  listing.error = info.type == FileType::Directory ? ENOENT : info.error;
  if (listing.error != 0) return listing;
  listing.opened = true;
  listing.time = kernel.wall_time();
  listing.device = info.device;
  listing.file_system =
      info.device == target.device ? target.file_system : kernel.file_system(target.path);
  stamper.ask_server(name, sys::Follow::Yes, probe);
  if (info.type == FileType::File && target.scope->selects_file(below)) {
    stamper.describe(listing.files, listing.files.add(name), name, probe);
  }
  return listing;
}

}  // namespace dirwatch
