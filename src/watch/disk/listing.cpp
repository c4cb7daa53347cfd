#include "watch/disk/listing.h"

#include <bit>
#include <utility>

namespace dirwatch {

DirectoryStamp directory_stamp(const sys::FileInfo& info, const FileSystem& file_system) {
  if (info.error != 0 || info.type != FileType::Directory) return DirectoryStamp::None;
  uint64_t hash = Stamp::of(info, file_system).identity;
  for (const auto part : {info.device, static_cast<uint64_t>(info.mtime.time_since_epoch().count()),
                          static_cast<uint64_t>(info.ctime.time_since_epoch().count())}) {
    hash = std::rotl((hash ^ part) * 0x9e3779b97f4a7c15U, 29);
  }
  return static_cast<DirectoryStamp>(hash | 1U);
}

bool Listing::weaken_to(const FileSystem& other) {
  const FileSystem was = file_system;
  file_system = {was.is_remote || other.is_remote, std::max(was.identity, other.identity),
                 std::max(was.mtimes, other.mtimes),
                 std::max(was.directory_times, other.directory_times),
                 was.is_nfs() || other.share == sys::Share::None ? was.share : other.share};
  if (file_system != was && !own_file_system) own_file_system = was;
  return file_system != was;
}

FileTable Listing::replace(FileTable& table) {
  if (!is_partial) return std::exchange(table, std::move(files));
  FileTable former;
  for (const std::string& name : target->only) {
    if (FileEntry* entry = table.find(name)) {
      former.add_from(table, *entry);
      table.erase(*entry);
    }
    if (const FileEntry* entry = files.find(name)) table.add_from(files, *entry);
  }
  return former;
}

bool Listing::proves_gone(Kernel& kernel, std::string_view name, bool is_directory) const {
  if (!may_skip_names || links.contains(name)) return true;
  // The files of a baseline were looked up as the listing was made.
  const FileSystem own = own_file_system.value_or(file_system);
  if (own.is_remote) return target->baseline.files && !is_directory;
  if (!has_changed) {
    has_changed = directory_stamp(kernel.stat(prefix, sys::Follow::Yes), own) != stamp;
  }
  if (!*has_changed && !is_stamp_young) return true;
  const sys::FileInfo info = kernel.stat(prefix + std::string(name), sys::Follow::No);
  if (info.error != 0) return sys::is_absent(info.error);
  return info.type == FileType::Other || (info.type == FileType::Directory) != is_directory;
}

}  // namespace dirwatch
