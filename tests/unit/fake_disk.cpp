#include "fake_disk.h"

#include <array>
#include <utility>

#include "sys/path.h"

namespace dirwatch::test {

std::string FakeDisk::Node::path() const {
  return parent == nullptr ? "/" : sys::join(parent->path(), name);
}

sys::FileInfo FakeDisk::Node::info() const {
  return {.type = type,
          .is_mount_root = starts_share,
          .permissions = permissions,
          .links = 1,
          .owner = owner,
          .device = is_on_share() ? 2U : 1U,
          .inode = inode,
          .size = size,
          .holes = holes,
          .mtime = mtime,
          .ctime = ctime,
          .birth = birth};
}

FakeDisk::FakeDisk() : root_(std::make_shared<Node>(Node{.type = FileType::Directory})) {}

FakeDisk::Handle FakeDisk::find(std::string_view path) const {
  Handle node = root_;
  for (const std::string_view name : sys::split_path(path)) {
    const auto child = node->children.find(name);
    if (child == node->children.end()) return nullptr;
    node = child->second;
  }
  return node;
}

std::pair<FakeDisk::Handle, int> FakeDisk::resolve(std::string_view path,
                                                   sys::Follow follow) const {
  const std::vector<std::string_view> names = sys::split_path(path);
  std::deque<std::string_view> ahead(names.begin(), names.end());
  std::vector<Handle> way{root_};
  for (int links = 0; !ahead.empty();) {
    const std::string_view name = ahead.front();
    ahead.pop_front();
    if (name == ".." && way.back()->type == FileType::Directory) {
      if (way.size() > 1) way.pop_back();
      continue;
    }
    if (way.back()->is_shut()) return {nullptr, EACCES};
    const auto child = way.back()->children.find(name);
    if (child == way.back()->children.end()) return {nullptr, ENOENT};
    const Node& node = *child->second;
    if (!node.can_be_followed ||
        (ahead.empty() && follow == sys::Follow::No && !path.ends_with('/'))) {
      way.push_back(child->second);
      continue;
    }
    if (++links > 40) return {nullptr, ELOOP};
    if (node.target.starts_with('/')) way.resize(1);
    const std::vector<std::string_view> more = sys::split_path(node.target);
    ahead.insert(ahead.begin(), more.begin(), more.end());
  }
  return {way.back(), 0};
}

std::vector<FakeDisk::Handle> FakeDisk::below(std::string_view path) const {
  std::vector<Handle> nodes{find(path)};
  for (size_t next = 0; next < nodes.size() && nodes[next]; ++next) {
    for (const auto& [name, child] : nodes[next]->children) nodes.push_back(child);
  }
  nodes.erase(nodes.begin());
  return nodes;
}

void FakeDisk::make_directory(const std::string& path) {
  create(path, FileType::Directory);
}

FakeDisk::Handle FakeDisk::open(const std::string& path) {
  const bool is_new = !find(path);
  if (is_new) create(path, FileType::File);
  Handle file = reopen(path);
  if (!is_new) write(file, 0);
  return file;
}

FakeDisk::Handle FakeDisk::reopen(const std::string& path) {
  Handle file = find(path);
  ++file->writers;
  notify_parent(*file, IN_OPEN);
  return file;
}

void FakeDisk::write(const Handle& file, uint64_t size) {
  file->size = size;
  file->content = ++last_content_;
  file->mtime = file->ctime = tick();
  notify_parent(*file, IN_MODIFY);
}

void FakeDisk::close(const Handle& file) {
  --file->writers;
  notify_parent(*file, IN_CLOSE_WRITE);
}

void FakeDisk::put(const std::string& path, uint64_t size) {
  const Handle file = open(path);
  write(file, size);
  close(file);
}

void FakeDisk::link(const std::string& path, FileType type) {
  create(path, type)->size = 1;
}

void FakeDisk::symlink(const std::string& path, const std::string& target) {
  const Handle node = create(path, FileType::Symlink);
  node->target = target;
  node->can_be_followed = true;
}

void FakeDisk::set_mtime(const std::string& path, WallTime mtime) {
  const Handle node = find(path);
  node->mtime = mtime;
  node->ctime = tick();
  notify_parent(*node, IN_MODIFY);
}

void FakeDisk::set_times(const std::string& path, WallTime time) {
  find(path)->mtime = time;
  change_mode(path, find(path)->permissions);
}

void FakeDisk::change_mode(const std::string& path, uint32_t permissions) {
  const Handle node = find(path);
  node->permissions = permissions;
  node->ctime = tick();
  notify_parent(*node, IN_ATTRIB);
}

void FakeDisk::rename(const std::string& from, const std::string& to) {
  const Handle node = find(from);
  const Handle replaced = find(to);
  notify_parent(*node, IN_MOVED_FROM, ++last_cookie_);
  detach(node);
  if (replaced) detach(replaced);
  attach(node, to);
  notify_parent(*node, IN_MOVED_TO, last_cookie_);
  notify(*node, IN_MOVE_SELF);
  node->events.push_back(IN_MOVE_SELF);
  if (replaced) destroy(replaced);
}

void FakeDisk::exchange(const std::string& a, const std::string& b) {
  const std::array nodes{find(a), find(b)};
  std::array<Node, 2> before{
      {{.type = nodes[0]->type, .parent = nodes[0]->parent, .name = nodes[0]->name},
       {.type = nodes[1]->type, .parent = nodes[1]->parent, .name = nodes[1]->name}}};
  attach(nodes[0], b);
  attach(nodes[1], a);
  for (size_t i = 0; i < nodes.size(); ++i) {
    notify_parent(before[i], IN_MOVED_FROM, ++last_cookie_);
    notify_parent(*nodes[i], IN_MOVED_TO, last_cookie_);
    notify(*nodes[i], IN_MOVE_SELF);
  }
}

void FakeDisk::remove_all(const std::string& path) {
  std::vector<Handle> nodes = below(path);
  nodes.insert(nodes.begin(), find(path));
  for (; !nodes.empty(); nodes.pop_back()) {
    destroy(nodes.back());
    notify_parent(*nodes.back(), IN_DELETE);
    detach(nodes.back());
  }
}

int FakeDisk::add_watch(const std::string& path, uint32_t mask) {
  const auto [node, error] =
      resolve(path, (mask & IN_DONT_FOLLOW) != 0 ? sys::Follow::No : sys::Follow::Yes);
  if (!node) return -error;
  if (node->type != FileType::Directory) return -ENOTDIR;
  if (node->is_shut()) return -EACCES;
  if (node->wd == 0) {
    if (watches_.size() >= watch_limit) return -ENOSPC;
    node->wd = ++last_wd_;
    watches_[node->wd] = node;
  }
  node->mask |= mask;
  return node->wd;
}

void FakeDisk::remove_watch(int wd) {
  const auto watch = watches_.extract(wd);
  if (!watch) return;
  watch.mapped()->wd = 0;
  watch.mapped()->mask = 0;
  enqueue({.wd = wd, .mask = IN_IGNORED, .name = {}});
}

WallTime FakeDisk::tick() const {
  const bool is_fine = file_system.mtimes == FileSystem::Mtimes::Fine;
  return now - now.time_since_epoch() % (is_fine ? 10ms : file_system.mtime_step() - kStampTick);
}

FakeDisk::Handle FakeDisk::create(const std::string& path, FileType type) {
  uint64_t inode = 1;
  while (!used_inodes_.insert(inode).second) ++inode;
  Handle node = std::make_shared<Node>(Node{
      .type = type, .inode = inode, .birth = tick(), .mtime = tick(), .content = ++last_content_});
  attach(node, path);
  notify_parent(*node, IN_CREATE);
  return node;
}

void FakeDisk::attach(const Handle& node, const std::string& path) {
  node->parent = find(sys::parent_of(path)).get();
  node->name = sys::base_name(path);
  node->parent->children[node->name] = node;
  node->ctime = tick();
  touch(*node->parent);
}

void FakeDisk::touch(Node& directory) const {
  if (has_directory_times) directory.mtime = directory.ctime = tick();
}

void FakeDisk::detach(const Handle& node) {
  touch(*node->parent);
  std::exchange(node->parent, nullptr)->children.erase(node->name);
}

void FakeDisk::destroy(const Handle& node) {
  notify(*node, IN_DELETE_SELF);
  remove_watch(node->wd);
  if (node->writers == 0) used_inodes_.erase(node->inode);
}

void FakeDisk::notify_parent(Node& node, uint32_t mask, uint32_t cookie) {
  node.events.push_back(mask);
  if (node.parent == nullptr) return;
  notify(*node.parent, mask | (node.type == FileType::Directory ? IN_ISDIR : 0), cookie, node.name);
}

void FakeDisk::notify(const Node& watched, uint32_t mask, uint32_t cookie,
                      const std::string& name) {
  if ((watched.mask & mask & IN_ALL_EVENTS) != 0 && !watched.is_on_share())
    enqueue({watched.wd, mask, cookie, name});
}

void FakeDisk::enqueue(sys::InotifyEvent event) {
  if (queue.size() >= queue_limit) event = {.mask = IN_Q_OVERFLOW, .name = {}};
  const bool merges = !queue.empty() && queue.back().wd == event.wd &&
                      queue.back().mask == event.mask && queue.back().name == event.name;
  if (merges && (merges_opens || event.mask != IN_OPEN)) return;
  // A test's queue is short, but a real one takes longer than a tick to fill.
  if (event.mask == IN_Q_OVERFLOW) now += kStampTick;
  queue.push_back(std::move(event));
}

}  // namespace dirwatch::test
