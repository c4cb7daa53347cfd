#include "watch/disk/lister.h"

#include <algorithm>
#include <climits>
#include <utility>

#include "model/own_names.h"
#include "sys/log.h"
#include "watch/disk/ignore_reader.h"
#include "watch/disk/location.h"

namespace dirwatch {
namespace {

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

/// Fills a stamper's listing with the names of one directory.
class Lister {
 public:
  Lister(const CrawlPlan& plan, Stamper& stamper) : plan_(plan), stamper_(stamper) {}

  void list(const Visit& visit, const std::string& path, sys::Follow follow, Scratch& scratch) {
    listing_.detour = visit.detour;
    listing_.is_partial = listing_.is_of_target() && !target_.only.empty();
    listing_.time = kernel_.wall_time();
    directory_ = kernel_.open_directory(path, follow);
    const sys::FileInfo info = directory_->info(sys::Cache::Use);
    listing_.error = info.error == ELOOP ? ENOTDIR : info.error;
    IgnoreTree* ignore_tree = scope_.ignore_tree();
    if (ignore_tree != nullptr && sys::is_absent(listing_.error)) ignore_tree->forget(below_);
    if (info.error != 0) return;

    listing_.starts_mount = info.starts_mount(listing_.is_of_target() ? info.device : visit.device);
    if (plan_.is_scan && options_.stays_on_mount && listing_.starts_mount && below_ != "/") {
      listing_.error = ENOENT;
      return;
    }
    listing_.opened = true;
    listing_.device = info.device;
    // A link may lead into the middle of an export. One to a file may have lent its file system.
    const bool is_linked = listing_.is_of_target() ? target_.has_links : follow == sys::Follow::Yes;
    const bool is_as_known =
        visit.device == info.device && !is_linked && !kernel_.starts_export(info);
    listing_.file_system = is_as_known ? visit.file_system : directory_->file_system();
    if (plan_.watches(listing_.file_system)) {
      listing_.watch =
          kernel_.add_watch(path, content_mask(options_.takes_files) |
                                      (follow == sys::Follow::Yes ? 0 : IN_DONT_FOLLOW));
    }
    if (ignore_tree != nullptr && !listing_.is_partial) {
      read_ignore_files(kernel_, listing_, real_path(), plan_.watches({}));
    }

    std::swap(files_, scratch.files);
    files_.clear();
    read_names();
    check_for_change(info);
    if (listing_.is_of_target() && target_.baseline.files) apply_baseline(*target_.baseline.files);
    if (!link_names_.empty() || listing_.is_partial) follow_links(scratch.tracer);
    // A copy has no spare capacity, which counts in many small tables. A large one is not worth it.
    constexpr size_t kLargeTable = 4096;
    if (files_.size() < kLargeTable) scratch.files = std::exchange(files_, FileTable(files_));
  }

 private:
  std::string real_path() const {
    if (listing_.detour) return listing_.detour->real_path_of(sys::parent_of(listing_.prefix));
    return std::string(sys::parent_of(sys::join(scope_.real_path(), below_.substr(1))));
  }

  /// One listing of a share brings the attributes of hundreds of files, which would otherwise cost
  /// a request each, or be up to a minute old. An NFS client has to be kept from using its cache
  /// for that, which does not pay if only a few held files are to be looked at.
  bool wants_attributes() const {
    constexpr size_t kFilesPerRequest = 100;
    const Baseline& baseline = target_.baseline;
    return listing_.file_system.is_share() &&
           (baseline.stamp == DirectoryStamp::None || !baseline.files ||
            target_.closely.size() * kFilesPerRequest > baseline.files->size());
  }

  void read_names() {
    const bool is_fresh = stamper_.has_fresh_attributes = wants_attributes();
    const bool is_nfs = listing_.file_system.is_nfs();
    if (is_fresh && is_nfs) directory_->drop_cached_names();
    listing_.names = 1;  // Not even an empty directory matches a baseline that has no digest.
    std::string below = below_;
    size_t count = 0;
    const sys::NameVisitor visit = [&](std::string_view name, std::optional<FileType> type) {
      const auto look = [&] { return directory_->stat(name.data(), sys::Cache::Use); };
      if (listing_.file_system.is_remote) listing_.names += std::hash<std::string_view>{}(name);
      // An NFS client goes on asking for attributes with the names only while it sees them used.
      constexpr size_t kNamesPerUse = 8;
      if (is_fresh && is_nfs && ++count % kNamesPerUse == 0) look();
      if (!type) {
        const sys::FileInfo info = look();
        stamper_.note_failure(info.error);
        type = info.type;
      }
      below.resize(below_.size());
      if (!admit(name, below += name, *type)) return;
      FileEntry& entry = files_.add(name, {.type = *type});
      // An SMB client forgets after a second what came with the names. Young files may need
      // requests of their own, which must not use that second up.
      if (is_fresh && !is_nfs && !stamper_.needs_close_look(look()))
        stamper_.stamp(entry, sys::Cache::Use);
    };
    if (listing_.is_partial) {
      for (const std::string& name : target_.only) visit(name, std::nullopt);
    } else if (const int error = directory_->read(visit)) {
      listing_.error = error;
    }
  }

  /// Notes a name that is to be followed or entered. Returns whether it is to be among the files.
  bool admit(std::string_view name, std::string_view below, FileType type) {
    if (is_partial_name(name)) listing_.own_names.emplace_back(name);
    if (type == FileType::Other) return false;
    const bool is_link = type == FileType::Symlink && options_.follows_links;
    const bool is_directory = type == FileType::Directory;
    const bool enter = is_link ? scope_.may_select(below) : is_directory && scope_.enters(below);
    const bool list =
        is_directory ? lists_directory(below) : !is_link && scope_.selects_file(below);
    if (!enter && !list) {
      if (is_link || !plan_.is_scan || !sys::tracing) return false;
      sys::trace("skipped {}{}: {}", listing_.prefix, name,
                 is_partial_name(name)                    ? "it is one of dirwatch's own files"
                 : scope_.is_ignored(below, is_directory) ? "git ignores it"
                 : is_directory                           ? "it is a directory that is not entered"
                                                          : "it is not selected");
      return false;
    }
    const bool is_long = listing_.prefix.size() + name.size() >= PATH_MAX;
    listing_.has_long_paths |= is_long;
    if (is_long || (!is_link && listing_.detour && is_barred(name, type, *listing_.detour)))
      return false;
    if (enter) (is_link ? link_names_ : listing_.subdirectories).emplace_back(name);
    return list;
  }

  bool lists_directory(std::string_view below) const {
    return options_.directories && scope_.selects_directory(below);
  }

  /// Behind a link, a plain name can be one of dirwatch's own files, or a directory that the way
  /// has come through.
  bool is_barred(std::string_view name, FileType type, const Detour& detour) {
    const std::string real = detour.real_path_of(listing_.prefix + std::string(name));
    if (type != FileType::Directory || !detour.has_passed(real, scope_.real_path())) {
      return scope_.is_own_place(real);
    }
    listing_.links.emplace(name,
                           Link{.target = {ELOOP, type, real}, .is_watched = true, .real = real});
    return true;
  }

  void follow_links(LinkTracer& tracer) {
    const std::string real = real_path();
    if (listing_.is_partial) listing_.weaken_to(target_.file_system);
    tracer.begin(listing_.watch > 0 ? &plan_ : nullptr);

    // They are stamped at the end, when it is known what all their mounts can prove.
    std::vector<std::pair<std::string_view, sys::FileInfo>> found;
    const auto own_files = options_.scan_only ? own_inodes(kernel_, scope_) : std::nullopt;
    for (const std::string& name : link_names_) {
      const std::string path = listing_.prefix + name;
      const std::string_view below = std::string_view(path).substr(target_.below_at - 1);
      // For one look at a file on the same mount that is too old to be waited for, the way is moot.
      if (own_files) {
        const sys::FileInfo info = kernel_.stat(path, sys::Follow::Yes);
        if (info.type == FileType::File && info.device == listing_.device &&
            std::ranges::count(*own_files, info.inode) == 0 &&
            !stamper_.may_be_unfinished(info, options_.longest_wait())) {
          if (scope_.selects_file(below)) found.emplace_back(name, info);
          continue;
        }
      }
      const sys::Cache cache =
          listing_.looks_closely_at(name) ? sys::Cache::Bypass : sys::Cache::Use;
      LinkTracer::Trace trace = tracer.trace(path, sys::join(real, name), cache);
      if (scope_.is_own_place(trace.link.target.real)) {
        trace.link.ends_at_file = false;
      } else if (trace.info.type == FileType::File && scope_.selects_file(below)) {
        found.emplace_back(name, trace.info);
        listing_.weaken_to(trace.file_system);
        // A file that inotify cannot watch has the directory polled.
        if (listing_.watch > 0 && trace.watch <= 0) listing_.watch = trace.watch;
      } else if (trace.info.type == FileType::Directory && enter_link(name, below, trace.link)) {
        found.emplace_back(name, trace.info);
      }
      listing_.links.emplace(name, std::move(trace.link));
    }
    for (const auto& [name, info] : found) {
      stamper_.stamp(files_.add(name, {.type = info.type}), {.info = info}, sys::Follow::Yes);
    }
  }

  /// Makes a sub-directory of a link. Returns whether it gets an entry among the files too.
  bool enter_link(const std::string& name, std::string_view below, Link& link) {
    const bool enter = scope_.enters(below);
    if (!enter && !lists_directory(below)) return false;
    Detour detour{listing_.prefix.size() + name.size() + 1, std::string(sys::parent_of(link.real)),
                  link.target.real, listing_.detour};
    if (detour.has_passed(detour.to, scope_.real_path())) {
      link.target.error = ELOOP;
      return false;
    }
    if (enter) {
      link.detour = std::make_shared<const Detour>(std::move(detour));
      listing_.subdirectories.push_back(name);
    }
    return lists_directory(below);
  }

  void check_for_change(const sys::FileInfo& before) {
    const FileSystem& file_system = listing_.file_system;
    listing_.stamp = directory_stamp(before, file_system);
    listing_.is_stamp_young = before.ctime > listing_.time - file_system.mtime_step();
    listing_.may_skip_names = !file_system.is_remote;
    // A second look at a remote directory is one more request, which a long-quiet one is spared. So
    // is one that has shown the same names as before, and one that had none to lose.
    if (!file_system.is_remote || target_.is_all_news || before.ctime < listing_.time - 1h ||
        (listing_.is_of_target() && listing_.names == target_.baseline.names)) {
      return;
    }
    listing_.may_skip_names =
        directory_stamp(directory_->info(sys::Cache::Bypass), file_system) != listing_.stamp;
    if (listing_.may_skip_names) listing_.stamp = DirectoryStamp::None;
  }

  /// If the directory is as it was, known files keep their stamps, and the stamper passes them
  /// over. If it is changing, the known files that were not listed are added, so that it looks them
  /// up.
  void apply_baseline(const FileTable& known) {
    const bool is_as_before =
        listing_.stamp != DirectoryStamp::None && listing_.stamp == target_.baseline.stamp;
    const std::set<std::string_view> links(link_names_.begin(), link_names_.end());
    for (const FileEntry& former : known) {
      const std::string_view name = known.name(former);
      FileEntry* entry = files_.find(name);
      if (entry == nullptr) {
        if (listing_.may_skip_names && former.type != FileType::Directory &&
            !links.contains(name) && scope_.selects_file(below_ + std::string(name))) {
          files_.add(name).type = former.type;
        }
      } else if (is_as_before && former.standing.is_current() && former.type == entry->type &&
                 !target_.closely.contains(name)) {
        entry->stamp = former.stamp;
      }
    }
  }

  const CrawlPlan& plan_;
  Kernel& kernel_ = *plan_.kernel;
  const WatchOptions& options_ = plan_.options;
  Stamper& stamper_;
  std::unique_ptr<OpenDirectory>& directory_ = stamper_.directory;
  Listing& listing_ = stamper_.listing;
  FileTable& files_ = listing_.files;
  const CrawlTarget& target_ = *listing_.target;
  const Scope& scope_ = *target_.scope;
  const std::string below_ = listing_.below();
  std::vector<std::string> link_names_;  ///< Those that are to be followed.
};

}  // namespace

std::shared_ptr<Stamper> list_names(const CrawlPlan& plan, const Visit& visit, Scratch& scratch) {
  const CrawlTarget& target = *visit.target;
  // A PATH is followed by name. Below one, only a name that a listing has found to be a link is.
  const size_t followed = visit.detour ? visit.detour->prefix_size : target.below_at;
  const sys::Follow follow = visit.path.size() == followed ? sys::Follow::Yes : sys::Follow::No;
  // A trailing slash would make the kernel follow a symlink whatever the flags say.
  const std::string path(sys::parent_of(visit.path));
  // Only a poll has a baseline, and it visits nothing but its targets.
  const Baseline& baseline = target.baseline;
  if (baseline.stamp != DirectoryStamp::None && !baseline.files && !target.has_links) {
    const sys::FileInfo info = plan.kernel->stat(path, follow, target.file_system.directory_times);
    if (directory_stamp(info, target.file_system) == baseline.stamp) return nullptr;
  }
  auto stamper = std::make_shared<Stamper>(plan, target, visit.path);
  Lister(plan, *stamper).list(visit, path, follow, scratch);
  return stamper;
}

Listing list_single_file(const CrawlPlan& plan, const CrawlTarget& target) {
  Kernel& kernel = *plan.kernel;
  Stamper stamper(plan, target, target.path.substr(0, target.below_at));
  Listing& listing = stamper.listing;
  const std::string_view below = std::string_view(target.path).substr(target.below_at - 1);
  const std::string_view name = below.substr(1);
  const sys::Cache cache =
      listing.looks_closely_at(name) ? sys::Cache::Bypass : target.file_system.directory_times;
  const sys::FileInfo info = kernel.stat(target.path, sys::Follow::Yes, cache);
  listing.error = info.type == FileType::Directory ? ENOENT : info.error;
  if (listing.error != 0) return stamper.finish();
  listing.opened = true;
  listing.time = kernel.wall_time();
  listing.device = info.device;
  listing.file_system =
      info.device == target.device ? target.file_system : kernel.file_system(target.path);
  if (info.type == FileType::File && target.scope->selects_file(below)) {
    stamper.stamp(listing.files.add(name), {.info = info}, sys::Follow::Yes);
  }
  return stamper.finish();
}

}  // namespace dirwatch
