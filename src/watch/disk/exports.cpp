#include "watch/disk/exports.h"

#include <charconv>

#include "sys/path.h"
#include "sys/text.h"

namespace dirwatch {
namespace {

/// exportfs(8) writes blanks, control characters and each of `#"\` as a backslash and three octal
/// digits. getmntent(3) would undo only some of those.
std::string unescaped_path(std::string_view text) {
  std::string path;
  for (size_t at = 0; at < text.size(); ++at) {
    auto byte = static_cast<unsigned char>(text[at]);
    if (byte == '\\' && at + 3 < text.size()) {
      std::from_chars(text.data() + at + 1, text.data() + at + 4, byte, 8);
      at += 3;
    }
    path += static_cast<char>(byte);
  }
  return path;
}

}  // namespace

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
  if (tops.empty()) return false;
  const uint64_t device = sys::stat_path(path, sys::Follow::Yes).device;
  // A btrfs subvolume has a device of its own, but is exported with the mount that it is on.
  bool is_same_mount = true;
  for (std::string above = sys::real_path(path);; above.resize(sys::parent_of(above).size())) {
    const sys::FileInfo info = sys::stat_path(above, sys::Follow::No);
    const auto top = tops.find({info.device, info.inode});
    if (top != tops.end() && (top->second || is_same_mount || info.device == device)) return true;
    if (info.is_mount_root.value_or(false)) is_same_mount = false;
    if (above == "/") return false;
  }
}

/// A line is a path, a tab, and then `client(option,...)`.
void Exports::refresh() {
  const Instant now = std::chrono::steady_clock::now();
  if (now < next_read_) return;
  next_read_ = now + 1s;
  const sys::FileText table = sys::read_small_file(table_, sys::Follow::Yes, SIZE_MAX);
  for (const std::string_view line : sys::split(table.text, '\n')) {
    const std::string_view path = line.substr(0, line.find_first_of("\t "));
    const std::string_view options = line.substr(path.size());
    const auto has = [&](std::string_view text) {
      return options.find(text) != std::string_view::npos;
    };
    if (!has("(rw,") && !has(",rw,")) continue;
    const sys::FileInfo info = sys::stat_path(unescaped_path(path), sys::Follow::Yes);
    if (info.error == 0) tops_[{info.device, info.inode}] |= has(",crossmnt,");
  }
}

}  // namespace dirwatch
