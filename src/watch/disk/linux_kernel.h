#pragma once

#include <optional>

#include "sys/poller.h"
#include "sys/thread_pool.h"
#include "watch/disk/exports.h"
#include "watch/disk/kernel.h"
#include "watch/disk/mounted_files.h"

namespace dirwatch {

class LinuxKernel final : public Kernel {
 public:
  /// Without `with_inotify` it takes no inotify instance, and asking it for a watch throws.
  LinuxKernel(bool with_inotify, std::shared_ptr<sys::Executor> executor);
  ~LinuxKernel() override;

  /// Has `poller` wait for inotify, if `for_events`.
  void prepare(sys::Poller& poller, bool for_events) const;
  /// Whether the wait that has ended found inotify events.
  bool woke(const sys::Poller& poller) const;

  std::unique_ptr<OpenDirectory> open_directory(const std::string& path,
                                                sys::Follow follow) override;
  sys::FileInfo stat(const std::string& path, sys::Follow follow, sys::Cache cache) override;
  sys::Probe probe(const std::string& path, sys::Follow follow) override;
  int open_briefly(const std::string& path, sys::Follow follow, bool takes_lease) override;
  std::unique_ptr<OpenFile> open_file(const std::string& path, sys::Follow follow) override;
  int connect(const std::string& path) override;
  std::string read_link(const std::string& path) override;
  FileSystem file_system(const std::string& path) override;
  bool starts_export(const sys::FileInfo& directory) override;
  std::set<std::string> mount_points() override;
  WallTime wall_time() override;
  int add_watch(const std::string& path, uint32_t mask) override;
  int watch_mounted_file(const std::string& path, const WatchedName& name) override;
  void remove_watch(int wd) override;
  int events_fd() const override { return inotify_ ? inotify_->fd() : -1; }
  void read_events(std::deque<sys::InotifyEvent>& events) override;
  size_t parallelism(const FileSystem& file_system) override;
  void submit(std::function<void()> job) override;
  void wake() override;

 private:
  std::optional<sys::Inotify> inotify_;
  MountedFiles mounted_files_;
  Exports exports_;
  std::shared_ptr<sys::Executor> executor_;
};

/// Without `with_inotify` it takes no inotify instance, and asking it for a watch throws.
std::shared_ptr<Kernel> linux_kernel(bool with_inotify, std::shared_ptr<sys::Executor> executor);

}  // namespace dirwatch
