#include "deliver/files/links.h"

#include <sys/stat.h>
#include <unistd.h>

#include <set>

#include "deliver/files/route.h"

namespace dirwatch::deliver {
namespace {

/// A link to a directory elsewhere lends all that is in it. Past this many names, that is not
/// looked through, and counts as private.
constexpr size_t kMostNamesOutside = 10'000;

/// Looks through a file or folder for a symlink that a command should not be led through.
struct LinkCheck {
  FileOps& files;
  const std::string top;
  std::set<std::string> entered{};
  size_t names_outside = 0;

  /// `path` has no symlink on its way. If a link has led out of the PATH to it, all must be public.
  std::string first_unsafe(const std::string& path, bool is_outside) {
    const sys::FileInfo info = stat(path);
    if (is_outside && (info.error != 0 || ++names_outside > kMostNamesOutside)) return path;
    if (info.type == FileType::Symlink)
      return (is_outside || is_exposed(path)) && !leads_safely(path) ? path : "";
    if (is_outside && !is_open_to_all(path, info)) return path;
    if (info.type != FileType::Directory || !entered.insert(path).second) return {};
    const auto names = Descriptor(files, files.open(AT_FDCWD, path, kDirectoryOnly, 0)).list(path);
    for (const std::string& name : names) {
      std::string link = first_unsafe(sys::join(path, name), is_outside);
      if (!link.empty()) return link;
    }
    return {};
  }

  sys::FileInfo stat(const std::string& path) const {
    const sys::FileInfo info = files.stat(AT_FDCWD, path, sys::Follow::No);
    return sys::is_absent(info.error) ? info : looked_at(info, path);
  }

  /// Whoever can write in a directory can rename a closed one into it, such as the one that refused
  /// links are set aside in. So all the directories from the PATH down count.
  bool is_exposed(std::string path) const {
    while (path.size() > top.size()) {
      path.resize(sys::parent_of(path).size());
      if (is_open_to_others(stat(path))) return true;
    }
    return false;
  }

  /// A loop leads nowhere, and the links in /proc do not lead where their text says.
  bool leads_safely(const std::string& link) {
    sys::PathWalk walk(sys::parent_of(link), sys::base_name(link));
    while (walk.names_left() > 0) {
      walk.step();
      if (stat(walk.path()).type != FileType::Symlink) continue;
      const std::string text = files.read_link(AT_FDCWD, walk.path());
      if (text.empty() || !walk.may_follow() || sys::is_within(walk.path(), "/proc")) return false;
      walk.follow(text);
    }
    const bool is_outside = !sys::is_within(walk.path(), top);
    for (std::string above = walk.path(); is_outside && above != "/";) {
      above.resize(sys::parent_of(above).size());
      if ((stat(above).permissions & S_IXOTH) == 0) return false;
    }
    return first_unsafe(walk.path(), is_outside).empty();
  }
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
  return LinkCheck{files, top}.first_unsafe(sys::join(top, file.below()), false);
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
