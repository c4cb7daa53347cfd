#pragma once

#include <utility>

#include "fake_disk.h"
#include "watch/disk/kernel.h"

namespace dirwatch::test {

/// The watcher's view of a FakeDisk. Background jobs run when the test says so.
class FakeKernel final : public Kernel {
 public:
  FakeDisk disk;
  bool grants_leases = true;
  bool has_inotify = true;
  /// Called before each look at the disk, so that it can change between any two.
  std::function<void()> interfere = [] {};
  /// Asked of each name as a directory is read.
  std::function<bool(std::string_view)> is_skipped = [](std::string_view) { return false; };
  /// Called when a file is opened, for a lease too. Returns 0 or an errno value.
  std::function<int(const std::string&)> on_open = [](const std::string&) { return 0; };
  /// The disk has no bytes and no servers, so a test that needs those brings them.
  std::function<std::unique_ptr<OpenFile>(const std::string&)> on_open_file;
  std::function<int(const std::string&)> on_connect;
  size_t forced_stats = 0;  ///< Of files in an open directory. Each costs a share a request.
  std::deque<std::function<void()>> jobs;
  bool woken = false;
  uint32_t instances = 0;  ///< How many dirwatches have started on it.

  std::unique_ptr<OpenDirectory> open_directory(const std::string& path,
                                                sys::Follow follow) override;
  sys::FileInfo stat(const std::string& path, sys::Follow follow,
                     sys::Cache cache = sys::Cache::Use) override;
  sys::Probe probe(const std::string& path, sys::Follow follow) override;
  sys::Probe probe(const FakeDisk::Handle& node, const std::string& path);
  int open_briefly(const std::string& path, sys::Follow /*follow*/, bool /*takes_lease*/) override {
    return on_open(path);
  }
  std::unique_ptr<OpenFile> open_file(const std::string& path, sys::Follow /*follow*/) override {
    return on_open_file(path);
  }
  int connect(const std::string& path) override { return on_connect(path); }
  bool starts_export(const sys::FileInfo& /*directory*/) override { return false; }
  std::string read_link(const std::string& path) override;
  FileSystem file_system(const std::string& path) override;
  std::set<std::string> mount_points() override { return {"/"}; }
  WallTime wall_time() override { return disk.now; }
  int add_watch(const std::string& path, uint32_t mask) override;
  std::vector<int> take_added_watches() override {
    return has_inotify ? std::exchange(added_watches_, {}) : std::vector<int>();
  }
  void remove_watch(int wd) override { disk.remove_watch(wd); }
  int watch_mounted_file(const std::string& /*path*/, const WatchedName& /*name*/) override {
    return -EXDEV;
  }
  int events_fd() const override { return -1; }
  void read_events(std::deque<sys::InotifyEvent>& events) override;
  size_t parallelism(const FileSystem& /*file_system*/) override { return 2; }
  void submit(std::function<void()> job) override { jobs.push_back(std::move(job)); }
  void wake() override { woken = true; }

 private:
  std::vector<int> added_watches_;
};

}  // namespace dirwatch::test
