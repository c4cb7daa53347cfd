#include "watch/scan/lister.h"

#include <climits>

#include "watch/location.h"

namespace dirwatch {

Lister::Lister(Kernel& kernel, const Crawl::Plan& plan, const CrawlTarget& target,
               std::string prefix, std::optional<Parent> parent, FileTable& scratch)
    : listing_{.target = &target, .prefix = std::move(prefix)} {
  // A trailing slash would make the kernel follow a symlink whatever the flags say.
  const std::string path(sys::parent_of(listing_.prefix));
  const bool is_root = listing_.prefix.size() == target.below_at;
  directory_ = kernel.open_directory(path, is_root ? sys::Follow::Yes : sys::Follow::No);
  const sys::FileInfo info = directory_->info();
  error_ = info.error == ELOOP ? ENOTDIR : info.error;
  if (info.error != 0) return;

  listing_.opened = true;
  listing_.device = info.device;
  listing_.starts_mount = info.starts_mount(parent ? parent->device : info.device);
  const bool same_mount = parent && parent->device == info.device;
  listing_.file_system = same_mount ? parent->file_system : directory_->file_system();
  if (listing_.file_system.is_remote ? plan.watch_remote : plan.watch_local) {
    listing_.watch = kernel.add_watch(path, kContentMask | (is_root ? 0 : IN_DONT_FOLLOW));
  }
  read_names(plan, scratch);
}

void Lister::read_names(const Crawl::Plan& plan, FileTable& scratch) {
  const Scope& scope = *listing_.target->scope;
  std::string below = listing_.prefix.substr(listing_.target->below_at - 1);
  const size_t name_at = below.size();
  scratch.clear();
  const int error = directory_->read([&](std::string_view name, std::optional<FileType> type) {
    if (!type) {
      const sys::FileInfo info = directory_->stat(name.data(), sys::Cache::Use);
      note_failure(info.error);
      type = info.type;
    }
    if (type == FileType::Other) return;
    below.resize(name_at);
    below += name;
    const bool is_directory = type == FileType::Directory;
    const bool enter = is_directory && scope.enters(below);
    const bool list = is_directory ? plan.list_directories && scope.selects_directory(below)
                                   : scope.selects_file(below);
    if ((enter || list) && listing_.prefix.size() + name.size() >= PATH_MAX) {
      listing_.has_long_paths = true;
      return;
    }
    if (enter) listing_.subdirectories.emplace_back(name);
    if (list) scratch.add(name).type = *type;
  });
  if (error != 0) error_ = error;
  // A copy has no spare capacity, which counts in many small tables. A large one is not worth it.
  constexpr size_t kLargeTable = 4096;
  listing_.files = scratch.size() < kLargeTable ? scratch : std::exchange(scratch, {});
}

void Lister::stamp(size_t begin, size_t end) {
  for (size_t position = begin; position < end; ++position) {
    FileEntry& entry = listing_.files[position];
    const sys::FileInfo info = directory_->stat(listing_.files.name(entry).data(), sys::Cache::Use);
    note_failure(info.error);
    // A file may have been replaced by a directory since the names were read, or the reverse.
    // It is left out, and an event or the next poll brings the newcomer.
    const bool same_nature =
        (info.type == FileType::Directory) == (entry.type == FileType::Directory);
    if (info.type == FileType::Other || !same_nature) continue;
    entry.type = info.type;
    entry.stamp = Stamp::of(info, listing_.file_system);
  }
}

Listing Lister::finish() {
  directory_.reset();
  listing_.error = error_;
  listing_.files.erase_if([](const FileEntry& entry) { return !entry.stamp.known(); });
  return std::move(listing_);
}

void Lister::note_failure(int error) {
  if (error != 0 && !sys::is_absent(error)) error_ = error;
}

Listing Lister::list_single_file(Kernel& kernel, const CrawlTarget& target) {
  Listing listing{.target = &target, .prefix = target.path.substr(0, target.below_at)};
  const sys::FileInfo info = kernel.stat(target.path, sys::Follow::Yes);
  listing.error = info.type == FileType::Directory ? ENOENT : info.error;
  if (listing.error != 0) return listing;
  listing.opened = true;
  listing.device = info.device;
  listing.file_system = kernel.file_system(target.path);
  const std::string_view below = std::string_view(target.path).substr(target.below_at - 1);
  if (info.type == FileType::File && target.scope->selects_file(below)) {
    listing.files.add(below.substr(1)).stamp = Stamp::of(info, listing.file_system);
  }
  return listing;
}

}  // namespace dirwatch
