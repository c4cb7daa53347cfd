#include "deliver/files/links.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <set>

#include "deliver/files/route.h"

namespace dirwatch::deliver {
namespace {

/// A link to a directory elsewhere lends all that is in it. Past this many names, that is not
/// looked through, and counts as private.
constexpr size_t kMostNamesOutside = 10'000;

/// Looks through a file or folder for a symlink that a command should not be led through.
class LinkCheck {
 public:
  LinkCheck(FileOps& files, std::string top) : files_(files), top_(std::move(top)) {}

  /// `path` has no symlink on its way, and lies in the PATH.
  std::string first_unsafe(const std::string& path) {
    const FileType type = stat(path).type;
    if (type == FileType::Symlink) return !is_exposed(path) || leads_safely(path) ? "" : path;
    if (type != FileType::Directory || !entered_.insert(path).second) return {};
    for (const std::string& name : names_in(path)) {
      if (std::string link = first_unsafe(sys::join(path, name)); !link.empty()) return link;
    }
    return {};
  }

 private:
  sys::FileInfo stat(const std::string& path) const {
    const sys::FileInfo info = files_.stat(AT_FDCWD, path, sys::Follow::No);
    return sys::is_absent(info.error) ? info : looked_at(info, path);
  }

  std::vector<std::string> names_in(const std::string& path) const {
    return Descriptor(files_, files_.open(AT_FDCWD, path, kDirectoryOnly, 0)).list(path);
  }

  /// Whoever can write in a directory can rename a closed one into it, such as the one that refused
  /// links are set aside in. So all the directories from the PATH down count.
  bool is_exposed(std::string path) const {
    while (path.size() > top_.size()) {
      path.resize(sys::parent_of(path).size());
      if (is_open_to_others(stat(path))) return true;
    }
    return false;
  }

  bool leads_safely(const std::string& link) {
    const std::optional<std::string> target = target_of(link);
    if (!target) return false;
    if (sys::is_within(*target, top_)) return first_unsafe(*target).empty();
    for (std::string above = *target; above != "/";) {
      above.resize(sys::parent_of(above).size());
      if ((stat(above).permissions & S_IXOTH) == 0) return false;
    }
    return is_public(*target);
  }

  bool is_public(const std::string& path) {
    const sys::FileInfo info = stat(path);
    if (info.error != 0 || ++names_outside_ > kMostNamesOutside) return false;
    if (info.type == FileType::Symlink) return leads_safely(path);
    if (!is_open_to_all(path, info)) return false;
    if (info.type != FileType::Directory || !entered_.insert(path).second) return true;
    const auto is_open = [&](const std::string& name) { return is_public(sys::join(path, name)); };
    return std::ranges::all_of(names_in(path), is_open);
  }

  /// Where the link finally leads, whether or not anything is there. A loop leads nowhere, and the
  /// links in /proc do not lead where their text says.
  std::optional<std::string> target_of(const std::string& link) const {
    sys::PathWalk walk(sys::parent_of(link), sys::base_name(link));
    while (walk.names_left() > 0) {
      walk.step();
      if (stat(walk.path()).type != FileType::Symlink) continue;
      const std::string text = files_.read_link(AT_FDCWD, walk.path());
      if (text.empty() || !walk.may_follow() || sys::is_within(walk.path(), "/proc")) return {};
      walk.follow(text);
    }
    return walk.path();
  }

  FileOps& files_;
  const std::string top_;
  std::set<std::string> entered_;
  size_t names_outside_ = 0;
};

}  // namespace

bool is_open_to_others(const sys::FileInfo& directory) {
  return directory.error != 0 || (directory.owner != 0 && directory.owner != ::geteuid()) ||
         (directory.permissions & (S_IWGRP | S_IWOTH)) != 0;
}

bool is_open_to_all(std::string_view real, const sys::FileInfo& file) {
  const uint32_t needed = file.type == FileType::Directory ? S_IROTH | S_IXOTH : S_IROTH;
  return (file.permissions & needed) == needed && !sys::is_within(real, "/proc");
}

std::string find_unsafe_link(FileOps& files, const Change& file) {
  const std::string top =
      files.real_path(std::string(file.is_root ? file.directory() : file.root()));
  return LinkCheck(files, top).first_unsafe(sys::join(top, file.below()));
}

std::string find_unsafe_link(const Place& place) {
  const sys::FileInfo info = place.stat();
  if (place.route->lends(info)) return place.route->suspect();
  if (info.type != FileType::Directory) return {};
  for (const Place& child : place.children()) {
    if (std::string link = find_unsafe_link(child); !link.empty()) return link;
  }
  return {};
}

}  // namespace dirwatch::deliver
