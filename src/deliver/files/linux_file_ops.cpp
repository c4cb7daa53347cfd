#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/xattr.h>

#include <array>
#include <climits>
#include <cstdio>
#include <map>
#include <mutex>
#include <thread>
#include <utility>

#include "deliver/files/file_ops.h"
#include "sys/directory.h"
#include "sys/error.h"
#include "sys/inotify.h"
#include "sys/mount.h"
#include "sys/path.h"

namespace dirwatch::deliver {
namespace {

/// A cancelled copy ends after this much at most.
constexpr off_t kCopyStep = off_t{16} << 20U;
constexpr const char* kAcl = "system.posix_acl_access";

int result_of(ssize_t value) {
  return value < 0 ? -errno : static_cast<int>(value);
}

std::array<timespec, 2> only_mtime(WallTime mtime) {
  return {{{0, UTIME_OMIT},
           {static_cast<time_t>(epoch_seconds(mtime)), static_cast<long>(nanosecond_part(mtime))}}};
}

struct flock lock_on(FileOps::Range range, short type) {
  return {.l_type = type,
          .l_whence = SEEK_SET,
          .l_start = range.start,
          .l_len = range.length,
          .l_pid = 0};
}

/// Copies from `at` up to `end`, or to the end of the file, to where `to` stands.
int copy_range(int from, int to, off_t at, off_t end, const std::atomic<bool>& cancelled) {
  // copy_file_range(2) can share blocks or copy on the server, but refuses most pairs of mounts.
  for (ssize_t copied = 1; copied > 0 && at < end && !cancelled;) {
    const auto size = static_cast<size_t>(std::min(end - at, kCopyStep));
    copied = ::copy_file_range(from, &at, to, nullptr, size, 0);
  }
  std::array<char, size_t{128} * 1024> buffer;
  while (at < end && !cancelled) {
    const auto wanted = static_cast<size_t>(std::min<off_t>(end - at, buffer.size()));
    const ssize_t size = ::pread(from, buffer.data(), wanted, at);
    if (size <= 0) return result_of(size);
    if (!sys::write_all(to, {buffer.data(), static_cast<size_t>(size)})) return -errno;
    at += size;
  }
  return cancelled ? -ECANCELED : 0;
}

/// Where the file system will not say what is a hole, the rest is copied as data.
int copy_sparse(int from, int to, off_t size, const std::atomic<bool>& cancelled) {
  for (off_t end = 0; end < size;) {
    const off_t data = ::lseek(from, end, SEEK_DATA);
    if (data < 0 && errno == ENXIO) break;
    const off_t at = std::max(data, end);
    end = ::lseek(from, at, SEEK_HOLE);
    if (end <= at) end = size;
    if (data > 0 && ::lseek(to, at, SEEK_SET) < 0) return -errno;
    if (const int error = copy_range(from, to, at, end, cancelled)) return error;
  }
  return result_of(::ftruncate(to, size));
}

/// What a copy takes over from its source, beyond what any user may set on a file of their own.
enum class Carries : uint8_t {
  Nothing,  ///< It is a new file, as from cp.
  Labels,   ///< It takes the source's place, as with mv.
  Rights,   ///< It also gives what the source gave to whoever ran it.
};

bool is_carried(const std::string& attribute, Carries carries) {
  if (attribute.starts_with("user.") || attribute.starts_with("system.")) return true;
  // As /etc/xattr.conf has it: these belong to one inode, or are a file system's own bookkeeping.
  if (attribute == "security.evm" || attribute.starts_with("trusted.SGI_") ||
      attribute.starts_with("afs.")) {
    return false;
  }
  return carries >= (attribute == "security.capability" ? Carries::Rights : Carries::Labels);
}

/// On a mount that does not, whoever writes there may be able to make such a file for any owner.
bool honours_setuid(int fd) {
  struct statvfs mount {};
  return ::fstatvfs(fd, &mount) == 0 && (mount.f_flag & ST_NOSUID) == 0;
}

/// Returns whether the source has an ACL that the copy lacks.
bool copy_extended_attributes(int from, int to, Carries carries) {
  ::fremovexattr(to, kAcl);  // One that it has inherited from its directory.
  if (::flistxattr(from, nullptr, 0) <= 0) return false;
  std::string names(XATTR_LIST_MAX, '\0');
  std::string value(XATTR_SIZE_MAX, '\0');
  const ssize_t size = ::flistxattr(from, names.data(), names.size());
  names.resize(static_cast<size_t>(std::max<ssize_t>(size, 1) - 1));
  bool lacks_acl = false;
  for (const std::string_view listed : sys::split(names, '\0')) {
    const std::string name(listed);
    if (!is_carried(name, carries)) continue;
    const ssize_t length = ::fgetxattr(from, name.c_str(), value.data(), value.size());
    const bool copied = length >= 0 && ::fsetxattr(to, name.c_str(), value.data(),
                                                   static_cast<size_t>(length), 0) == 0;
    lacks_acl = lacks_acl || (!copied && name == kAcl);
  }
  return lacks_acl;
}

/// One inotify instance for all the files that are being worked on.
struct Watches {
  using Masks = std::multimap<int, uint32_t>;

  sys::Inotify inotify;
  std::mutex mutex;
  /// The events that each FileWatch has yet to tell of. Two links to one file share a watch.
  Masks masks;

  void read_events() {
    std::deque<sys::InotifyEvent> events;
    inotify.read(events);
    for (const sys::InotifyEvent& event : events) {
      const bool is_for_all = (event.mask & IN_Q_OVERFLOW) != 0;
      const auto range =
          is_for_all ? std::pair(masks.begin(), masks.end()) : masks.equal_range(event.wd);
      for (auto at = range.first; at != range.second; ++at) at->second |= event.mask;
    }
  }
};

class LinuxWatch final : public FileWatch {
 public:
  LinuxWatch(Watches& watches, int wd) : watches_(watches) {
    const std::lock_guard lock(watches.mutex);
    watches.read_events();
    entry_ = watches.masks.emplace(wd, 0);
  }

  ~LinuxWatch() override {
    const std::lock_guard lock(watches_.mutex);
    const int wd = watches_.masks.extract(entry_).key();
    if (!watches_.masks.contains(wd)) watches_.inotify.remove(wd);
  }

  std::optional<uint32_t> activity() override {
    const std::lock_guard lock(watches_.mutex);
    watches_.read_events();
    const uint32_t mask = std::exchange(entry_->second, 0);
    return (mask & (IN_Q_OVERFLOW | IN_IGNORED)) == 0 ? std::optional(mask) : std::nullopt;
  }

 private:
  Watches& watches_;
  Watches::Masks::iterator entry_;
};

class LinuxFileOps final : public FileOps {
 public:
  using FileOps::FileOps;

  int open(int directory, const std::string& name, int flags, mode_t mode) override {
    return result_of(::openat(directory, name.c_str(), flags | O_CLOEXEC | O_NOCTTY, mode));
  }

  int open_scratch() override {
    const char* directory = std::getenv("TMPDIR");
    std::string path = sys::join(directory != nullptr ? directory : "/var/tmp", "dirwatch-XXXXXX");
    const int fd = result_of(::mkostemp(path.data(), O_CLOEXEC));
    if (fd >= 0) ::unlink(path.c_str());
    return fd;
  }

  int open_text(std::string_view content) override {
    const int fd = ::memfd_create("batch", MFD_CLOEXEC);
    if (fd >= 0 && sys::write_all(fd, content) && ::lseek(fd, 0, SEEK_SET) == 0) return fd;
    const int error = errno;
    ::close(fd);
    return -error;
  }

  int close(int fd) override { return result_of(::close(fd)); }

  sys::FileInfo stat(int directory, const std::string& name, sys::Follow follow) override {
    return name.empty() ? sys::stat_fd(directory, sys::Cache::Bypass)
                        : sys::stat_at(directory, name.c_str(), follow, sys::Cache::Bypass);
  }

  sys::Probe probe(int directory, const std::string& name, sys::Follow follow) override {
    return sys::probe_writer(name.c_str(), follow, directory);
  }

  std::unique_ptr<FileWatch> watch(int directory, const std::string& name,
                                   sys::Follow follow) override {
    std::call_once(has_watches_, [this] { watches_ = std::make_unique<Watches>(); });
    const uint32_t mask = IN_MODIFY | IN_CLOSE_WRITE | IN_ATTRIB | IN_MOVE_SELF |
                          (follow == sys::Follow::Yes ? 0 : IN_DONT_FOLLOW);
    // Adding may block on the mount, so it is done outside the lock.
    const int wd =
        watches_->inotify.add(sys::formatted("/proc/self/fd/{}/{}", directory, name), mask);
    return wd < 0 ? nullptr : std::make_unique<LinuxWatch>(*watches_, wd);
  }

  int list(int directory, std::vector<std::string>& names) override {
    const sys::Fd readable(::openat(directory, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    if (!readable) return -errno;
    return -sys::read_directory(readable.get(),
                                [&](std::string_view name, auto) { names.emplace_back(name); });
  }

  std::string read_link(int directory, const std::string& name) override {
    return sys::read_link(name, directory);
  }

  std::string real_path(const std::string& path) override { return sys::real_path(path); }

  bool is_remote(int fd) override { return sys::mount_of(fd).is_remote(); }

  int check_writable(int directory) override {
    return result_of(::faccessat(directory, ".", W_OK | X_OK, AT_EACCESS));
  }

  int make_directory(int directory, const std::string& name, mode_t mode) override {
    return result_of(::mkdirat(directory, name.c_str(), mode));
  }

  int make_symlink(int directory, const std::string& name, const std::string& target,
                   WallTime mtime) override {
    if (::symlinkat(target.c_str(), directory, name.c_str()) != 0) return -errno;
    ::utimensat(directory, name.c_str(), only_mtime(mtime).data(), AT_SYMLINK_NOFOLLOW);
    return 0;
  }

  int rename(int directory, const std::string& name, int to, const std::string& new_name,
             unsigned flags) override {
    return result_of(::renameat2(directory, name.c_str(), to, new_name.c_str(), flags));
  }

  int link(int directory, const std::string& name, int to, const std::string& new_name) override {
    return result_of(::linkat(directory, name.c_str(), to, new_name.c_str(), 0));
  }

  int unlink(int directory, const std::string& name, int flags) override {
    return result_of(::unlinkat(directory, name.c_str(), flags));
  }

  int copy(int from, int to, const std::atomic<bool>& cancelled) override {
    struct stat info {};
    if (::fstat(from, &info) != 0) return -errno;
    // Some FUSE file systems take writes only in sequence, and say so by refusing to grow a file.
    const bool keeps_holes = info.st_blocks * S_BLKSIZE < info.st_size &&
                             ::lseek(from, 0, SEEK_HOLE) != info.st_size &&
                             (!is_remote(to) || ::fallocate(to, FALLOC_FL_KEEP_SIZE, 0, 1) == 0);
    return keeps_holes ? copy_sparse(from, to, info.st_size, cancelled)
                       : copy_range(from, to, 0, std::numeric_limits<off_t>::max(), cancelled);
  }

  int compare(int one, int other) override {
    std::array<char, size_t{64} * 1024> ones;
    std::array<char, ones.size()> others;
    for (off_t at = 0;;) {
      const ssize_t size = ::pread(one, ones.data(), ones.size(), at);
      const ssize_t other_size = size < 0 ? size : ::pread(other, others.data(), others.size(), at);
      if (other_size < 0) return -errno;
      const ssize_t common = std::min(size, other_size);
      if (common == 0) return size == other_size ? 0 : 1;
      if (!std::equal(ones.begin(), ones.begin() + common, others.begin())) return 1;
      at += common;
    }
  }

  void copy_attributes(int from, int to, Owner owner) override {
    const sys::FileInfo info = sys::stat_fd(from);
    const auto give_to = [&](uid_t user) {
      return ::fchownat(to, "", user, info.group, AT_EMPTY_PATH) == 0;
    };
    Carries carries = owner == Owner::Kept ? Carries::Labels : Carries::Nothing;
    if (owner == Owner::Kept && !give_to(info.owner)) {
      give_to(static_cast<uid_t>(-1));
    } else if (owner == Owner::Kept &&
               (info.type == sys::FileType::Directory || honours_setuid(from))) {
      carries = Carries::Rights;
    }
    // With an ACL the group's bits are its mask, and without it they would give the group access.
    const bool lacks_acl = copy_extended_attributes(from, to, carries);
    const mode_t dropped = (lacks_acl ? S_IRWXG : 0U) |
                           (carries == Carries::Rights ? 0U : S_ISUID | S_ISGID | S_ISVTX);
    ::fchmod(to, info.permissions & ~dropped);
    set_mtime(to, info.mtime);
  }

  void set_mode(int fd, mode_t mode) override { ::fchmod(fd, mode); }
  int set_mtime(int fd, WallTime mtime) override {
    return result_of(::futimens(fd, only_mtime(mtime).data()));
  }

  int check_room(int fd) override {
    constexpr off_t kPastTheLastBlock = off_t{64} * 1024;
    const auto size = static_cast<off_t>(sys::stat_fd(fd).size);
    if (::pwrite(fd, "", 1, size + kPastTheLastBlock) != 1) return -errno;
    return result_of(::ftruncate(fd, size));
  }

  void start_sync(int fd) override { ::sync_file_range(fd, 0, 0, SYNC_FILE_RANGE_WRITE); }
  int sync(int fd) override { return result_of(::fsync(fd)); }

  int lock(int fd, Lock lock, Range range) override {
    constexpr std::array<short, 4> kTypes{F_WRLCK, F_WRLCK, F_RDLCK, F_UNLCK};
    const struct flock wanted = lock_on(range, kTypes[static_cast<size_t>(lock)]);
    const int result =
        result_of(::fcntl(fd, lock == Lock::Process ? F_SETLK : F_OFD_SETLK, &wanted));
    return result == -EACCES ? -EAGAIN : result;
  }

  bool is_locked(int fd) override {
    struct flock range = lock_on({}, F_WRLCK);
    return ::fcntl(fd, F_OFD_GETLK, &range) == 0 && range.l_type != F_UNLCK;
  }

  WallTime now() override { return std::chrono::system_clock::now(); }
  void pause(Duration duration) override { std::this_thread::sleep_for(duration); }

 private:
  std::once_flag has_watches_;
  std::unique_ptr<Watches> watches_;
};

}  // namespace

std::shared_ptr<FileOps> linux_file_ops() {
  uint32_t instance = 0;
  if (::getentropy(&instance, sizeof instance) != 0) sys::throw_errno("cannot make a random name");
  return std::make_shared<LinuxFileOps>(instance);
}

}  // namespace dirwatch::deliver
