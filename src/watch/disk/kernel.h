#pragma once

#include <deque>
#include <memory>
#include <set>
#include <span>

#include "model/file_system.h"
#include "sys/directory.h"
#include "sys/inotify.h"
#include "sys/thread_pool.h"

namespace dirwatch {

/// A name, and the watch on the directory that has it.
struct WatchedName {
  int wd = 0;
  std::string name;
  auto operator<=>(const WatchedName&) const = default;
};

class OpenDirectory {
 public:
  virtual ~OpenDirectory() = default;

  /// The directory's own details, or the error that kept it from being opened.
  virtual sys::FileInfo info(sys::Cache cache) = 0;
  virtual FileSystem file_system() = 0;
  /// Has the next read() go to the server, whose answer brings the attributes of each file too.
  virtual void drop_cached_names() = 0;
  virtual int read(const sys::NameVisitor& visit) = 0;
  virtual sys::FileInfo stat(const char* name, sys::Cache cache) = 0;
  /// For a name that has just given `info`.
  virtual sys::Probe probe(const char* name, sys::Follow follow, const sys::FileInfo& info) = 0;
};

/// A file that is open for reading. It stays with its inode wherever that is moved.
class OpenFile {
 public:
  virtual ~OpenFile() = default;

  /// Its details, past any cache, or the error that kept it from being opened.
  virtual sys::FileInfo info() = 0;
  /// Returns how many bytes there were, or minus the errno value.
  virtual int64_t read(uint64_t offset, std::span<char> buffer) = 0;
};

/// All that the watcher asks of the system, so that tests can put a hostile one in its place.
/// Every call but read_events() may come from a background job.
class Kernel : public sys::Executor {
 public:
  virtual std::unique_ptr<OpenDirectory> open_directory(const std::string& path,
                                                        sys::Follow follow) = 0;
  virtual sys::FileInfo stat(const std::string& path, sys::Follow follow,
                             sys::Cache cache = sys::Cache::Use) = 0;
  /// A client of a share believes for up to a minute that a name is there, or that it is not. It
  /// asks again once it has seen that the directory has changed, so this makes it look. Returns
  /// whether it may have.
  bool refresh_names(const std::string& directory, const FileSystem& file_system) {
    return file_system.directory_times == sys::Cache::Bypass &&
           stat(directory, sys::Follow::No, sys::Cache::Bypass).error == 0;
  }
  virtual sys::Probe probe(const std::string& path, sys::Follow follow) = 0;
  /// Opens the file for reading and closes it. Returns 0 or an errno value. With `takes_lease`,
  /// that is EAGAIN if it could not have the file to itself.
  virtual int open_briefly(const std::string& path, sys::Follow follow, bool takes_lease) = 0;
  virtual std::unique_ptr<OpenFile> open_file(const std::string& path, sys::Follow follow) = 0;
  /// Connects to a Unix socket and hangs up. Returns 0 or an errno value.
  virtual int connect(const std::string& path) = 0;
  virtual std::string read_link(const std::string& path) = 0;
  virtual FileSystem file_system(const std::string& path) = 0;
  virtual bool starts_export(const sys::FileInfo& directory) = 0;
  virtual std::set<std::string> mount_points() = 0;
  virtual WallTime wall_time() = 0;

  /// Returns the watch descriptor, or minus the errno value.
  virtual int add_watch(const std::string& path, uint32_t mask) = 0;
  /// Those that add_watch() has returned since the last call, and that may have found no user.
  virtual std::vector<int> take_added_watches() = 0;
  /// Has the events of a file that is a mount point come under `name`, as those of its neighbours
  /// do. Returns as add_watch() does. Where that fails, the directory is polled.
  virtual int watch_mounted_file(const std::string& path, const WatchedName& name) = 0;
  virtual void remove_watch(int wd) = 0;
  /// Readable while events are queued. Negative if there is nothing to wait for.
  virtual int events_fd() const = 0;
  virtual void read_events(std::deque<sys::InotifyEvent>& events) = 0;

  /// How many threads should list directories of this file system at once.
  virtual size_t parallelism(const FileSystem& file_system) = 0;
};

/// Without `with_inotify` it takes no inotify instance, and asking it for a watch throws.
std::shared_ptr<Kernel> linux_kernel(bool with_inotify, std::shared_ptr<sys::Executor> executor);

}  // namespace dirwatch
