#include "watch/disk/exports.h"

#include <mntent.h>

#include <array>
#include <climits>
#include <cstdlib>
#include <memory>

#include "sys/path.h"

namespace dirwatch {

bool Exports::starts_at(const sys::FileInfo& directory) {
  const std::lock_guard lock(mutex_);
  refresh();
  return tops_.contains({directory.device, directory.inode});
}

bool Exports::cover(const std::string& path) {
  std::unique_lock lock(mutex_);
  refresh();
  const auto tops = tops_;
  lock.unlock();
  std::array<char, PATH_MAX> real;
  if (tops.empty() || ::realpath(path.c_str(), real.data()) == nullptr) return false;
  const uint64_t device = sys::stat_path(path, sys::Follow::Yes).device;
  for (std::string_view above = real.data();; above = sys::parent_of(above)) {
    const sys::FileInfo info = sys::stat_path(std::string(above), sys::Follow::No);
    const auto top = tops.find({info.device, info.inode});
    if (top != tops.end() && (top->second || info.device == device)) return true;
    if (above == "/") return false;
  }
}

/// A line is a path, escaped as in a table of mounts, and then `client(option,...)`.
void Exports::refresh() {
  const Instant now = std::chrono::steady_clock::now();
  if (now < next_read_) return;
  next_read_ = now + 1s;
  const std::unique_ptr<FILE, int (*)(FILE*)> table(::setmntent(table_.c_str(), "re"),
                                                    &::endmntent);
  mntent entry{};
  std::array<char, size_t{5} * PATH_MAX> line;
  while (table && ::getmntent_r(table.get(), &entry, line.data(), line.size()) != nullptr) {
    const std::string_view options = entry.mnt_dir;
    const auto has = [&](std::string_view text) {
      return options.find(text) != std::string_view::npos;
    };
    if (!has("(rw,") && !has(",rw,")) continue;
    const sys::FileInfo info = sys::stat_path(entry.mnt_fsname, sys::Follow::Yes);
    if (info.error == 0) tops_[{info.device, info.inode}] |= has(",crossmnt,");
  }
}

}  // namespace dirwatch
