#include <fcntl.h>
#include <sched.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include <algorithm>
#include <thread>
#include <utility>

#include "sys/path.h"
#include "sys/text.h"
#include "sys/unix_socket.h"
#include "watch/disk/exports.h"
#include "watch/disk/mounted_files.h"

namespace dirwatch {
namespace {

FileSystem file_system_of(sys::Mount mount, const sys::FileInfo& sample, const std::string& path,
                          Exports& exports) {
  FileSystem file_system = FileSystem::of(mount.type, sample);
  file_system.share = !file_system.is_remote && exports.cover(path) ? sys::Share::Nfs : mount.share;
  return file_system;
}

class LinuxDirectory final : public OpenDirectory {
 public:
  LinuxDirectory(const std::string& path, sys::Follow follow, Exports& exports)
      : path_(path),
        exports_(exports),
        fd_(sys::open_directory(path, follow)),
        error_(fd_ ? 0 : errno) {}

  sys::FileInfo info(sys::Cache cache) override {
    return fd_ ? sys::stat_fd(fd_.get(), cache) : sys::FileInfo{.error = error_};
  }
  FileSystem file_system() override {
    return file_system_of(sys::mount_of(fd_.get()), info(sys::Cache::Use), path_, exports_);
  }
  void drop_cached_names() override { ::posix_fadvise(fd_.get(), 0, 0, POSIX_FADV_DONTNEED); }
  int read(const sys::NameVisitor& visit) override { return sys::read_directory(fd_.get(), visit); }
  sys::FileInfo stat(const char* name, sys::Cache cache) override {
    return sys::stat_at(fd_.get(), name, sys::Follow::No, cache);
  }
  sys::Probe probe(const char* name, sys::Follow follow, const sys::FileInfo& info) override {
    return sys::probe_writer(name, follow, fd_.get(), &info);
  }

 private:
  const std::string path_;
  Exports& exports_;
  sys::Fd fd_;
  int error_;
};

class LinuxFile final : public OpenFile {
 public:
  explicit LinuxFile(sys::Fd fd) : fd_(std::move(fd)), error_(fd_ ? 0 : errno) {}

  sys::FileInfo info() override {
    return fd_ ? sys::stat_fd(fd_.get(), sys::Cache::Bypass) : sys::FileInfo{.error = error_};
  }

  int64_t read(uint64_t offset, std::span<char> buffer) override {
    const ssize_t size =
        ::pread(fd_.get(), buffer.data(), buffer.size(), static_cast<off_t>(offset));
    return size < 0 ? -errno : size;
  }

 private:
  sys::Fd fd_;
  int error_;
};

class LinuxKernel final : public Kernel {
 public:
  LinuxKernel(bool with_inotify, std::shared_ptr<sys::Executor> executor)
      : executor_(std::move(executor)) {
    if (with_inotify) inotify_.emplace();
  }
  /// The watches have just been removed, and the kernel frees them in the background. Closing the
  /// instance during that work blocks for several timer ticks, so a short sleep makes the exit
  /// faster.
  ~LinuxKernel() override {
    if (inotify_) std::this_thread::sleep_for(200us);
  }

  std::unique_ptr<OpenDirectory> open_directory(const std::string& path,
                                                sys::Follow follow) override {
    return std::make_unique<LinuxDirectory>(path, follow, exports_);
  }
  std::unique_ptr<OpenFile> open_file(const std::string& path, sys::Follow follow) override {
    return std::make_unique<LinuxFile>(sys::open_to_read(path.c_str(), follow));
  }
  sys::FileInfo stat(const std::string& path, sys::Follow follow, sys::Cache cache) override {
    return sys::stat_path(path, follow, cache);
  }
  sys::Probe probe(const std::string& path, sys::Follow follow) override {
    return sys::probe_writer(path.c_str(), follow);
  }

  int open_briefly(const std::string& path, sys::Follow follow, bool takes_lease) override {
    const sys::Fd file = sys::open_to_read(path.c_str(), follow);
    if (!file || (takes_lease && ::fcntl(file.get(), F_SETLEASE, F_WRLCK) != 0)) return errno;
    if (takes_lease) ::fcntl(file.get(), F_SETLEASE, F_UNLCK);
    return 0;
  }

  /// A socket's address has room for 107 bytes, so a longer path is reached by a descriptor.
  int connect(const std::string& path) override {
    const sys::Fd file = sys::open_file(path, O_PATH);
    struct stat info {};
    if (!file || ::fstat(file.get(), &info) != 0) return errno;
    if (!S_ISSOCK(info.st_mode)) return ENOTSOCK;
    const std::string address = path.size() < sizeof(sockaddr_un::sun_path)
                                    ? path
                                    : sys::formatted("/proc/self/fd/{}", file.get());
    for (const int type : {SOCK_STREAM, SOCK_SEQPACKET, SOCK_DGRAM}) {
      if (sys::connect_to(address, type | SOCK_NONBLOCK)) return 0;
      if (errno != EPROTOTYPE) break;
    }
    return errno;
  }

  std::string read_link(const std::string& path) override { return sys::read_link(path); }
  FileSystem file_system(const std::string& path) override {
    return file_system_of(sys::mount_of(path), sys::stat_path(path, sys::Follow::Yes), path,
                          exports_);
  }
  bool starts_export(const sys::FileInfo& directory) override {
    return exports_.starts_at(directory);
  }
  std::set<std::string> mount_points() override { return sys::mount_points(); }
  WallTime wall_time() override { return std::chrono::system_clock::now(); }

  int add_watch(const std::string& path, uint32_t mask) override {
    const int wd = inotify_.value().add(path, mask);
    const std::lock_guard lock(mutex_);
    if (wd > 0) added_watches_.push_back(wd);
    return wd;
  }
  std::vector<int> take_added_watches() override {
    const std::lock_guard lock(mutex_);
    return std::exchange(added_watches_, {});
  }
  int watch_mounted_file(const std::string& path, const WatchedName& name) override {
    return mounted_files_.watch(inotify_.value(), path, name);
  }
  void remove_watch(int wd) override { inotify_.value().remove(wd); }
  int events_fd() const override { return inotify_ ? inotify_->fd() : -1; }
  void read_events(std::deque<sys::InotifyEvent>& events) override {
    const size_t known = events.size();
    if (inotify_) inotify_->read(events);
    mounted_files_.translate(events, known);
  }

  /// A local disk costs CPU, so it gets a thread for each core, up to a dozen. A remote one costs
  /// waiting, so it gets many. Each of them keeps a directory open, and at times a file.
  size_t parallelism(const FileSystem& file_system) override {
    constexpr int kMostLocal = 12;
    constexpr int kMostRemote = 64;
    cpu_set_t allowed{};
    ::sched_getaffinity(0, sizeof allowed, &allowed);
    const int wanted =
        file_system.is_remote ? kMostRemote : std::clamp(CPU_COUNT(&allowed), 1, kMostLocal);
    return static_cast<size_t>(std::clamp<long>(::sysconf(_SC_OPEN_MAX) / 8, 1, wanted));
  }

  void submit(std::function<void()> job) override { executor_->submit(std::move(job)); }
  void wake() override { executor_->wake(); }

 private:
  std::optional<sys::Inotify> inotify_;
  MountedFiles mounted_files_;
  Exports exports_;
  std::shared_ptr<sys::Executor> executor_;
  std::mutex mutex_;
  std::vector<int> added_watches_;
};

}  // namespace

std::shared_ptr<Kernel> linux_kernel(bool with_inotify, std::shared_ptr<sys::Executor> executor) {
  return std::make_shared<LinuxKernel>(with_inotify, std::move(executor));
}

}  // namespace dirwatch
