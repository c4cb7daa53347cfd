#include "fake_system.h"

#include <algorithm>
#include <cstdio>

namespace dirwatch::test {
namespace {

std::string_view mount_of(std::string_view path) {
  return path.substr(0, path.find('/', 1));
}

class FakeWatch final : public deliver::FileWatch {
 public:
  explicit FakeWatch(FakeDisk::Handle node) : node_(std::move(node)), seen_(node_->events.size()) {}

  std::optional<uint32_t> activity() override {
    if (node_->parent == nullptr && node_->writers == 0) return std::nullopt;  // IN_IGNORED
    uint32_t mask = 0;
    for (; seen_ < node_->events.size(); ++seen_) mask |= node_->events[seen_];
    return mask;
  }

 private:
  FakeDisk::Handle node_;
  size_t seen_;
};

}  // namespace

void FakeFiles::die() {
  while (!open_.empty()) close(open_.begin()->first);
  is_dead_ = true;
}

int FakeFiles::enter(std::string_view call) {
  const int error = is_dead_ ? 0 : interfere(call);
  return is_dead_ ? EIO : error;
}

int FakeFiles::enter(std::string_view call, int directory, const std::string& name) {
  if (const int error = enter(call)) return error;
  return !name.empty() && open_.contains(directory) && node_of(directory)->is_shut() ? EACCES : 0;
}

int FakeFiles::add(Open open) {
  static int last_fd = 0;
  open_[++last_fd] = std::move(open);
  return last_fd;
}

FakeFiles::Handle FakeFiles::find(int directory, const std::string& name) const {
  if (directory == AT_FDCWD) {
    const Handle parent =
        name == "/" ? nullptr : followed(find(AT_FDCWD, std::string(sys::parent_of(name))));
    return disk_.find(parent ? sys::join(parent->path(), sys::base_name(name)) : name);
  }
  if (!open_.contains(directory)) return nullptr;
  Handle node = node_of(directory);
  if (name.empty() || name == ".") return node;
  if (name == "..") return disk_.find(sys::parent_of(node->path()));
  const auto child = node->children.find(name);
  return child == node->children.end() ? nullptr : child->second;
}

std::string FakeFiles::path_of(int directory, const std::string& name) const {
  const Handle node = find(directory, "");
  return node && disk_.find(node->path()) == node ? sys::join(node->path(), name) : "";
}

FakeFiles::Handle FakeFiles::followed(const Handle& node) const {
  return node && node->type == FileType::Symlink ? disk_.find(node->target) : node;
}

int FakeFiles::check_new(int directory, const std::string& name) {
  if (find(directory, name)) return -EEXIST;
  if (path_of(directory, name).empty()) return -ENOENT;
  on_access(node_of(directory));
  return is_full(path_of(directory, name)) ? -ENOSPC : 0;
}

int FakeFiles::open(int directory, const std::string& name, int flags, mode_t mode) {
  if (const int error = enter("open", directory, name)) return -error;
  if ((flags & O_EXCL) != 0) {
    if (const int result = check_new(directory, name)) return result;
    const Handle file = disk_.open(path_of(directory, name));
    file->permissions = mode;
    on_create(file);
    return add({file, true});
  }
  const Handle node =
      (flags & O_NOFOLLOW) != 0 ? find(directory, name) : followed(find(directory, name));
  if (!node) return -ENOENT;
  if ((flags & O_DIRECTORY) != 0 && node->type != FileType::Directory) return -ENOTDIR;
  if ((flags & O_PATH) != 0) return add({node});
  on_access(node);
  if (node->type == FileType::Symlink) return -ELOOP;
  const bool reads = node->type == FileType::File;
  if (reads) disk_.open_to_read(node);
  return add({.node = node, .reads = reads});
}

std::string FakeFiles::read_link(int directory, const std::string& name) {
  const Handle node = enter("readlink") == 0 ? find(directory, name) : nullptr;
  return node ? node->target : "";
}

int FakeFiles::make_symlink(int directory, const std::string& name, const std::string& target,
                            WallTime mtime) {
  if (const int error = enter("symlink")) return -error;
  if (const int result = check_new(directory, name)) return result;
  disk_.link(path_of(directory, name), FileType::Symlink);
  find(directory, name)->target = target;
  find(directory, name)->mtime = mtime;
  on_create(find(directory, name));
  return 0;
}

int FakeFiles::open_text(std::string_view content) {
  if (const int error = enter("memfd")) return -error;
  return add({.text = std::string(content)});
}

int FakeFiles::close(int fd) {
  const auto open = open_.extract(fd);
  if (!open) return -EBADF;
  std::erase_if(locks_, [fd](const Locked& it) { return it.fd == fd; });
  if (open.mapped().writes) disk_.close(open.mapped().node);
  if (open.mapped().reads) disk_.close_reader(open.mapped().node);
  return 0;
}

sys::FileInfo FakeFiles::stat(int directory, const std::string& name, sys::Follow follow) {
  if (const int error = enter("stat", directory, name)) return {.error = error};
  const Handle node =
      follow == sys::Follow::Yes ? followed(find(directory, name)) : find(directory, name);
  if (node) on_look(node);
  return node ? node->info() : sys::FileInfo{.error = ENOENT};
}

sys::Probe FakeFiles::probe(int directory, const std::string& name, sys::Follow follow) {
  const sys::FileInfo info = stat(directory, name, follow);
  if (info.error != 0 || info.type != FileType::File) return {sys::Writer::None, info};
  disk_.open_to_read(find(directory, name));
  disk_.close_reader(find(directory, name));
  if (!kernel_.grants_leases) return {sys::Writer::Unknown, info};
  return {find(directory, name)->writers > 0 ? sys::Writer::Present : sys::Writer::None, info};
}

std::unique_ptr<deliver::FileWatch> FakeFiles::watch(int directory, const std::string& name,
                                                     sys::Follow /*follow*/) {
  const Handle node = enter("watch") == 0 ? find(directory, name) : nullptr;
  return node ? std::make_unique<FakeWatch>(node) : nullptr;
}

int FakeFiles::list(int directory, std::vector<std::string>& names) {
  if (const int error = enter("list")) return -error;
  if (!open_.contains(directory)) return -EBADF;
  on_access(node_of(directory));
  for (const auto& [name, child] : node_of(directory)->children) names.push_back(name);
  return 0;
}

int FakeFiles::make_directory(int directory, const std::string& name, mode_t /*mode*/) {
  if (const int error = enter("mkdir")) return -error;
  if (const int result = check_new(directory, name)) return result;
  disk_.make_directory(path_of(directory, name));
  on_create(find(directory, name));
  return 0;
}

int FakeFiles::rename(int directory, const std::string& name, int to, const std::string& new_name,
                      unsigned flags) {
  if (const int error = enter("rename", directory, name)) return -error;
  const std::string from = path_of(directory, name);
  const std::string target = path_of(to, new_name);
  if (from.empty() || target.empty()) return -ENOENT;
  if (mount_of(from) != mount_of(target)) return -EXDEV;
  if (flags != 0 && lacks_noreplace) return -EINVAL;
  if (!find(directory, name)) return -ENOENT;
  if (from == target) return 0;
  if (is_stuck(from)) return -EPERM;
  if (const Handle replaced = find(to, new_name)) {
    if ((flags & RENAME_NOREPLACE) != 0) return -EEXIST;
    if (replaced->type == FileType::Directory) return -EISDIR;
    on_destroy(replaced);
  }
  if (directory != to && is_full(target)) return -ENOSPC;
  on_access(node_of(directory));
  on_access(node_of(to));
  on_rename(find(directory, name), target);
  disk_.rename(from, target);
  return 0;
}

int FakeFiles::unlink(int directory, const std::string& name, int flags) {
  if (const int error = enter("unlink", directory, name)) return -error;
  const Handle node = find(directory, name);
  if (!node || path_of(directory, name).empty()) return -ENOENT;
  if ((node->type == FileType::Directory) != (flags == AT_REMOVEDIR)) {
    return flags == AT_REMOVEDIR ? -ENOTDIR : -EISDIR;
  }
  if (!node->children.empty()) return -ENOTEMPTY;
  on_access(node);
  if (node->type != FileType::Directory) on_destroy(node);
  disk_.remove_all(path_of(directory, name));
  return 0;
}

int FakeFiles::copy(int from, int to, const std::atomic<bool>& cancelled) {
  if (const int error = enter("copy")) return -error;
  if (cancelled) return -ECANCELED;
  disk_.write(node_of(to), node_of(from)->size);
  node_of(to)->content = node_of(from)->content;
  on_copy(node_of(from), node_of(to));
  return 0;
}

int FakeFiles::compare(int one, int other) {
  if (const int error = enter("compare")) return -error;
  return node_of(one)->content == node_of(other)->content ? 0 : 1;
}

void FakeFiles::copy_attributes(int from, int to, Owner /*owner*/) {
  if (open_.contains(from) && open_.contains(to)) node_of(to)->mtime = node_of(from)->mtime;
}

int FakeFiles::set_mtime(int fd, WallTime mtime) {
  if (const int error = enter("utime")) return -error;
  const FileSystem& file_system = disk_.file_system;
  const bool is_fine = file_system.mtimes == FileSystem::Mtimes::Fine;
  node_of(fd)->mtime = is_fine ? mtime : std::chrono::floor<std::chrono::seconds>(mtime);
  return 0;
}

int FakeFiles::sync(int fd) {
  if (const int error = enter("sync")) return -error;
  on_sync(node_of(fd));
  return 0;
}

int FakeFiles::lock(int fd, Lock lock, Range range) {
  if (const int error = lock == Lock::Exclusive ? enter("lock") : 0) return -error;
  if (!open_.contains(fd)) return -EBADF;
  if (range.length == 0) range.length = INT64_MAX - range.start;
  const auto overlaps = [&](const Locked& it) {
    return it.node == node_of(fd) && it.range.start < range.start + range.length &&
           range.start < it.range.start + it.range.length;
  };
  if (lock == Lock::None) {
    std::erase_if(locks_, [&](const Locked& it) { return it.fd == fd && overlaps(it); });
    return 0;
  }
  const auto conflicts = [&](const Locked& it) {
    return it.fd != fd && overlaps(it) && !(it.is_shared && lock == Lock::Shared);
  };
  if (std::ranges::any_of(locks_, conflicts)) return -EAGAIN;
  locks_.push_back({node_of(fd), fd, range, lock == Lock::Shared});
  return 0;
}

bool FakeFiles::is_locked(int fd) {
  return open_.contains(fd) && std::ranges::count(locks_, node_of(fd), &Locked::node) > 0;
}

}  // namespace dirwatch::test
