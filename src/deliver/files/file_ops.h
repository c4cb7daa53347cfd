#pragma once

#include <fcntl.h>

#include <atomic>
#include <memory>
#include <string>
#include <vector>

#include "model/open_files.h"
#include "sys/file.h"

namespace dirwatch::deliver {

/// Follows one inode with inotify. Only that tells a write from a new mtime, and sees a write that
/// leaves size and mtime as they were.
class FileWatch {
 public:
  virtual ~FileWatch() = default;
  /// The mask of its events since the last call, or the start. Empty if some were lost. IN_MODIFY
  /// comes of a write, or of setting only the mtime.
  virtual std::optional<uint32_t> activity() = 0;
};

/// The file operations of delivery, one system call each, so that tests can fail any of them and
/// change the disk between any two. A negative result is minus the errno value. An empty name is
/// the descriptor's own file. Any thread may call, and any call may block.
class FileOps {
 public:
  /// All but the first belong to the open file, so they keep out the other threads of this process,
  /// and last for as long as a command has the descriptor.
  enum class Lock : uint8_t {
    Process,  ///< No command inherits it, and closing any descriptor of the file ends it.
    Exclusive,
    Shared,
    None,
  };

  struct Range {
    int64_t start;
    int64_t length;  ///< 0 for all that follows.
  };

  enum class Owner : bool { Ours, Kept };

  /// `instance` tells this dirwatch from any other.
  explicit FileOps(uint32_t instance) : instance_(instance) {}
  virtual ~FileOps() = default;

  /// For a private name.
  uint64_t new_id() { return uint64_t{instance_} << 32U | ++ids_; }
  bool is_own_id(uint64_t id) const { return id >> 32U == instance_; }

  virtual int open(int directory, const std::string& name, int flags, mode_t mode) = 0;
  /// A file with no name, on a local disk or, for `content`, in memory.
  virtual int open_scratch() = 0;
  virtual int open_text(std::string_view content) = 0;
  virtual int close(int fd) = 0;

  virtual sys::FileInfo stat(int directory, const std::string& name, sys::Follow follow) = 0;
  virtual sys::Probe probe(int directory, const std::string& name, sys::Follow follow) = 0;
  /// Null if no watch is to be had.
  virtual std::unique_ptr<FileWatch> watch(int directory, const std::string& name,
                                           sys::Follow follow) = 0;
  virtual int list(int directory, std::vector<std::string>& names) = 0;
  virtual std::string read_link(int directory, const std::string& name) = 0;
  virtual std::string real_path(const std::string& path) = 0;
  virtual bool is_remote(int fd) = 0;
  virtual int check_writable(int directory) = 0;

  virtual int make_directory(int directory, const std::string& name, mode_t mode) = 0;
  virtual int make_symlink(int directory, const std::string& name, const std::string& target,
                           WallTime mtime) = 0;
  virtual int rename(int directory, const std::string& name, int to, const std::string& new_name,
                     unsigned flags) = 0;
  virtual int link(int directory, const std::string& name, int to, const std::string& new_name) = 0;
  virtual int unlink(int directory, const std::string& name, int flags) = 0;

  /// Keeps holes where it can. Gives ECANCELED soon after `cancelled` is set.
  virtual int copy(int from, int to, const std::atomic<bool>& cancelled) = 0;
  /// 0 if the two files have the same bytes, and 1 if not.
  virtual int compare(int one, int other) = 0;
  /// Mode, mtime, ACL and extended attributes, as far as the file system takes them.
  virtual void copy_attributes(int from, int to, Owner owner) = 0;
  virtual void set_mode(int fd, mode_t mode) = 0;
  virtual int set_mtime(int fd, WallTime mtime) = 0;
  /// Fails if the file cannot grow. A command that met a full disk may not say so.
  virtual int check_room(int fd) = 0;
  virtual void start_sync(int fd) = 0;
  virtual int sync(int fd) = 0;

  /// EAGAIN if someone else has the lock.
  virtual int lock(int fd, Lock lock, Range range) = 0;
  virtual bool is_locked(int fd) = 0;

  virtual WallTime now() = 0;
  virtual void pause(Duration duration) = 0;

  /// The watcher's events feed it.
  const std::shared_ptr<OpenFiles> opens = std::make_shared<OpenFiles>();

 private:
  const uint32_t instance_;
  std::atomic<uint32_t> ids_ = 0;
};

std::shared_ptr<FileOps> linux_file_ops();

}  // namespace dirwatch::deliver
