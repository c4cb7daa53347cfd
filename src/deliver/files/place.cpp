#include "deliver/files/place.h"

#include <climits>
#include <cstdio>

#include "deliver/files/route.h"

namespace dirwatch::deliver {

std::vector<std::string> Descriptor::list(std::string_view path) const {
  std::vector<std::string> names;
  checked(fd_ < 0 ? fd_ : files_->list(fd_, names), "cannot read {}", path);
  return names;
}

std::string Place::name() const {
  return route ? route->name() : std::string(sys::base_name(path));
}

Place Place::sibling(std::string_view name) const {
  return {directory, std::string(sys::directory_prefix(path)).append(name)};
}

/// The stem is cut short if the name would be too long.
Place Place::numbered(uint64_t number) const {
  if (number == 0) return *this;
  const std::string_view name = sys::base_name(path);
  size_t stem = sys::extension_at(name);
  if (name.size() - stem > NAME_MAX / 2) stem = name.size();
  const std::string tail = sys::formatted(".{}{}", number, name.substr(stem));
  return sibling(std::string(name.substr(0, std::min(stem, NAME_MAX - tail.size()))) + tail);
}

sys::FileInfo Place::stat(sys::Follow follow) const {
  return files().stat(directory->get(), name(), follow);
}

Descriptor Place::open(int flags, mode_t mode) const {
  return {files(), files().open(directory->get(), name(), flags, mode)};
}

Descriptor Place::open_to_read(sys::Follow follow) const {
  // O_NONBLOCK is for a FIFO that has taken the file's place. Regular files ignore it.
  Descriptor file = open(O_RDONLY | O_NONBLOCK | (follow == sys::Follow::Yes ? 0 : O_NOFOLLOW));
  checked(file.get(), "cannot read it");
  const sys::FileInfo info = file.stat();
  checked(-info.error, "cannot read it");
  if (info.type != sys::FileType::File) throw sys::Error("it is not a regular file");
  if (route && route->lends(info)) checked(-EACCES, "cannot follow {}", route->suspect());
  return file;
}

std::vector<Place> Place::children() const {
  // A walk through directories that are nested any deeper could exhaust the stack.
  if (path.size() >= PATH_MAX) checked(-ENAMETOOLONG, "cannot enter {:.60}...", path);
  const auto inside = enter();
  std::vector<Place> places;
  for (const std::string& name : inside->list(path)) {
    std::optional<Place> child = Place{inside, sys::join(path, name)};
    if (route) child = route->find_child(std::move(*child));
    if (child) places.push_back(std::move(*child));
  }
  return places;
}

std::vector<std::string> Place::neighbours() const {
  std::vector<std::string> names;
  files().list(directory->get(), names);
  return names;
}

int Place::make_directory(mode_t mode) const {
  return files().make_directory(directory->get(), name(), mode);
}

int Place::rename_over(const Place& target) const {
  return files().rename(directory->get(), name(), target.directory->get(), target.name(), 0);
}

int Place::rename_to(const Place& target) const {
  const int from = directory->get();
  const int to = target.directory->get();
  const int renamed = files().rename(from, name(), to, target.name(), RENAME_NOREPLACE);
  if (renamed != -EINVAL) return renamed;

  // NFS and many FUSE file systems lack that flag. A link refuses a taken name too.
  const int linked = files().link(from, name(), to, target.name());
  if (linked == 0) unlink();
  if (linked == 0 || linked == -EEXIST) return linked;

  // Some have no links either, and another user's file may refuse one. mv(1) then looks first.
  // Meanwhile the other jobs are kept from just that name, so a mount that hangs holds up no move
  // elsewhere. The mount may ignore letter case.
  const auto reservation = shared_at<std::mutex>(sys::lower_case(target.path));
  const std::lock_guard lock(*reservation);
  const int error = target.stat().error;
  return error == ENOENT ? rename_over(target) : error == 0 ? -EEXIST : -error;
}

int Place::rename_to_free(Place& target) const {
  const Place wanted = target;
  constexpr int kMaxRaces = 1000;
  int result = rename_to(target);
  for (int races = 0; result == -EEXIST && races < kMaxRaces; ++races) {
    target =
        wanted.numbered(free_number([&](uint64_t it) { return wanted.numbered(it).exists(); }));
    result = rename_to(target);
  }
  return result;
}

void Place::remove_all() const {
  int result = unlink();
  if (result == -EISDIR) {
    if (stat().starts_mount(directory->stat().device)) checked(-EBUSY, "cannot delete {}", path);
    for (const Place& child : children()) child.remove_all();
    result = remove_if_empty();
  }
  if (result != -ENOENT) checked(result, "cannot delete {}", path);
}

/// A directory that may be written but not read cannot be opened for this. Some network file
/// systems have no such operation, and need none.
void Place::sync_directory() const {
  const Descriptor readable(files(), files().open(directory->get(), ".", O_RDONLY, 0));
  const int result = readable ? files().sync(readable.get()) : readable.get();
  if (result != -EACCES && result != -EINVAL) {
    checked(result, "cannot write in {}", sys::parent_of(path));
  }
}

bool are_alike(const Place& copy, const Place& original) {
  const sys::FileInfo there = copy.stat();
  const sys::FileInfo here = original.stat();
  if (there.error != 0 || there.type != here.type || there.size != here.size ||
      there.mtime != here.mtime) {
    return false;
  }
  if (here.type == sys::FileType::Symlink) return copy.read_link() == original.read_link();
  const bool is_one_inode = there.device == here.device && there.inode == here.inode;
  if (here.type != sys::FileType::File || is_one_inode) return true;
  constexpr int kFlags = O_RDONLY | O_NOFOLLOW | O_NONBLOCK;
  const Descriptor one = copy.open(kFlags);
  const Descriptor other = original.open(kFlags);
  const int result =
      one && other ? one.files().compare(one.get(), other.get()) : std::min(one.get(), other.get());
  return result != -EACCES && checked(result, "cannot compare it with {}", copy.path) == 0;
}

}  // namespace dirwatch::deliver
