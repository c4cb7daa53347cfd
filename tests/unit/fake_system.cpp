#include "fake_system.h"

#include <cstdio>

namespace dirwatch::test {
namespace {

std::string_view mount_of(std::string_view path) {
  return path.substr(0, path.find('/', 1));
}

class FakeWatch final : public deliver::FileWatch {
 public:
  explicit FakeWatch(FakeDisk::Handle node) : node_(std::move(node)), seen_(node_->events.size()) {}

  std::optional<Activity> activity() override {
    if (node_->parent == nullptr && node_->writers == 0) return std::nullopt;  // IN_IGNORED
    uint32_t mask = 0;
    for (; seen_ < node_->events.size(); ++seen_) mask |= node_->events[seen_];
    return Activity{(mask & IN_MODIFY) != 0, (mask & IN_CLOSE_WRITE) != 0, (mask & IN_ATTRIB) != 0};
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

int FakeFiles::add(Open open) {
  static int last_fd = 0;
  open_[++last_fd] = std::move(open);
  return last_fd;
}

FakeFiles::Handle FakeFiles::find(int directory, const std::string& name) const {
  if (directory == AT_FDCWD) return disk_.find(name);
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

int FakeFiles::open(int directory, const std::string& name, int flags, mode_t /*mode*/) {
  if (const int error = enter("open")) return -error;
  Handle node = find(directory, name);
  if (node && (flags & O_EXCL) != 0) return -EEXIST;
  if (node && (flags & O_DIRECTORY) != 0 && node->type != FileType::Directory) return -ENOTDIR;
  if (node) return add({node});
  if ((flags & O_CREAT) == 0 || path_of(directory, name).empty()) return -ENOENT;
  return add({disk_.open(path_of(directory, name)), true});
}

int FakeFiles::open_text(std::string_view content) {
  if (const int error = enter("memfd")) return -error;
  return add({.text = std::string(content)});
}

int FakeFiles::close(int fd) {
  const auto open = open_.extract(fd);
  if (!open) return -EBADF;
  std::erase_if(locks_, [fd](const auto& lock) { return lock.second == fd; });
  if (open.mapped().writes) disk_.close(open.mapped().node);
  return 0;
}

sys::FileInfo FakeFiles::stat(int directory, const std::string& name, sys::Follow /*follow*/) {
  if (const int error = enter("stat")) return {.error = error};
  const Handle node = find(directory, name);
  return node ? node->info() : sys::FileInfo{.error = ENOENT};
}

sys::Probe FakeFiles::probe(int directory, const std::string& name, sys::Follow follow) {
  const sys::FileInfo info = stat(directory, name, follow);
  if (info.error != 0 || info.type != FileType::File) return {sys::Writer::None, info};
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
  for (const auto& [name, child] : node_of(directory)->children) names.push_back(name);
  return 0;
}

int FakeFiles::make_directory(int directory, const std::string& name, mode_t /*mode*/) {
  if (const int error = enter("mkdir")) return -error;
  if (find(directory, name)) return -EEXIST;
  if (path_of(directory, name).empty()) return -ENOENT;
  disk_.make_directory(path_of(directory, name));
  return 0;
}

int FakeFiles::rename(int directory, const std::string& name, int to, const std::string& new_name,
                      unsigned flags) {
  if (const int error = enter("rename")) return -error;
  const std::string from = path_of(directory, name);
  const std::string target = path_of(to, new_name);
  if (from.empty() || target.empty()) return -ENOENT;
  if (mount_of(from) != mount_of(target)) return -EXDEV;
  if (flags != 0 && lacks_noreplace) return -EINVAL;
  if (!find(directory, name)) return -ENOENT;
  if (from == target) return 0;
  if (const Handle replaced = find(to, new_name)) {
    if ((flags & RENAME_NOREPLACE) != 0) return -EEXIST;
    on_destroy(replaced);
  }
  disk_.rename(from, target);
  return 0;
}

int FakeFiles::unlink(int directory, const std::string& name, int flags) {
  if (const int error = enter("unlink")) return -error;
  const Handle node = find(directory, name);
  if (!node || path_of(directory, name).empty()) return -ENOENT;
  if ((node->type == FileType::Directory) != (flags == AT_REMOVEDIR)) {
    return flags == AT_REMOVEDIR ? -ENOTDIR : -EISDIR;
  }
  if (!node->children.empty()) return -ENOTEMPTY;
  if (node->type != FileType::Directory) on_destroy(node);
  disk_.remove_all(path_of(directory, name));
  return 0;
}

int FakeFiles::copy(int from, int to, const std::atomic<bool>& cancelled) {
  if (const int error = enter("copy")) return -error;
  if (cancelled) return -ECANCELED;
  disk_.write(node_of(to), node_of(from)->size);
  node_of(to)->content = node_of(from)->content;
  return 0;
}

void FakeFiles::copy_attributes(int from, int to, Owner /*owner*/) {
  if (open_.contains(from) && open_.contains(to)) node_of(to)->mtime = node_of(from)->mtime;
}

int FakeFiles::lock(int fd, Lock lock) {
  if (const int error = lock == Lock::Descriptor ? enter("lock") : 0) return -error;
  if (!open_.contains(fd)) return -EBADF;
  return locks_.try_emplace(node_of(fd), fd).second ? 0 : -EAGAIN;
}

}  // namespace dirwatch::test
