#include "fake_kernel.h"

#include "sys/path.h"

namespace dirwatch::test {
namespace {

sys::FileInfo info_of(const FakeDisk::Handle& node) {
  return node ? node->info() : sys::FileInfo{.error = ENOENT};
}

FileSystem file_system_of(const FakeDisk& disk, const FakeDisk::Handle& node) {
  if (!node || !node->is_on_share()) return disk.file_system;
  return {true, FileSystem::Identity::None, disk.file_system.mtimes};
}

/// Like a descriptor, it stays with its directory wherever that is moved.
class FakeDirectory final : public OpenDirectory {
 public:
  FakeDirectory(FakeKernel& kernel, FakeDisk::Handle node, bool is_denied)
      : kernel_(kernel), node_(std::move(node)), is_denied_(is_denied) {}

  sys::FileInfo info(sys::Cache /*cache*/) override {
    if (is_denied_) return {.error = EACCES};
    return node_ && node_->type != FileType::Directory ? sys::FileInfo{.error = ENOTDIR}
                                                       : info_of(node_);
  }

  FileSystem file_system() override { return file_system_of(kernel_.disk, node_); }

  void drop_cached_names() override {}

  int read(const sys::NameVisitor& visit) override {
    kernel_.interfere();
    for (const auto& [name, child] : decltype(node_->children)(node_->children)) {
      if (!kernel_.is_skipped(name)) visit(name, child->type);
    }
    return 0;
  }

  sys::FileInfo stat(const char* name, sys::Cache cache) override {
    kernel_.interfere();
    if (cache == sys::Cache::Bypass) ++kernel_.forced_stats;
    if (node_->is_shut()) return {.error = EACCES};
    const auto child = node_->children.find(name);
    return info_of(child == node_->children.end() ? nullptr : child->second);
  }

  sys::Probe probe(const char* name, sys::Follow follow, const sys::FileInfo& /*info*/) override {
    kernel_.interfere();
    if (follow == sys::Follow::Yes) return kernel_.probe(sys::join(node_->path(), name), follow);
    const auto child = node_->children.find(name);
    if (child == node_->children.end()) return {sys::Writer::None, info_of(nullptr)};
    return kernel_.probe(FakeDisk::Handle(child->second), child->second->path());
  }

 private:
  FakeKernel& kernel_;
  FakeDisk::Handle node_;
  bool is_denied_;
};

}  // namespace

std::unique_ptr<OpenDirectory> FakeKernel::open_directory(const std::string& path,
                                                          sys::Follow follow) {
  interfere();
  const auto [node, error] = disk.resolve(path, follow);
  return std::make_unique<FakeDirectory>(*this, node, node ? node->is_shut() : error == EACCES);
}

sys::FileInfo FakeKernel::stat(const std::string& path, sys::Follow follow, sys::Cache /*cache*/) {
  interfere();
  const auto [node, error] = disk.resolve(path, follow);
  return node ? node->info() : sys::FileInfo{.error = error};
}

std::string FakeKernel::read_link(const std::string& path) {
  const FakeDisk::Handle node = disk.resolve(path, sys::Follow::No).first;
  if (node && node->type == FileType::Symlink && !node->can_be_followed) return "/nowhere";
  return node ? node->target : "";
}

FileSystem FakeKernel::file_system(const std::string& path) {
  return file_system_of(disk, disk.resolve(path, sys::Follow::Yes).first);
}

sys::Probe FakeKernel::probe(const std::string& path, sys::Follow follow) {
  interfere();
  const auto [node, error] = disk.resolve(path, follow);
  return node ? probe(node, path) : sys::Probe{sys::Writer::None, {.error = error}};
}

sys::Probe FakeKernel::probe(const FakeDisk::Handle& node, const std::string& path) {
  using sys::Writer;
  if (node->type != FileType::File) return {Writer::None, node->info()};
  disk.open_to_read(node);
  disk.close_reader(node);
  if (!grants_leases) return {Writer::Unknown, node->info()};
  const Writer writer = node->writers > 0 ? Writer::Present : Writer::None;
  on_open(path);
  return {writer, node->info()};
}

int FakeKernel::add_watch(const std::string& path, uint32_t mask) {
  interfere();
  const int wd = disk.add_watch(path, mask);
  if (wd > 0) added_watches_.push_back(wd);
  return wd;
}

void FakeKernel::read_events(std::deque<sys::InotifyEvent>& events) {
  interfere();
  for (; has_inotify && !disk.queue.empty(); disk.queue.pop_front())
    events.push_back(disk.queue.front());
}

}  // namespace dirwatch::test
