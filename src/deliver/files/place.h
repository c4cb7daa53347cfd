#pragma once

#include <map>
#include <mutex>
#include <utility>

#include "deliver/files/file_ops.h"
#include "sys/error.h"
#include "sys/path.h"

namespace dirwatch::deliver {

/// A file operation that has failed, with its errno value.
struct FileError : sys::Error {
  FileError(int code, std::string_view line) : sys::Error("{}", line), code(code) {}
  int code;
};

/// The errno value of a FileError, and 0 for any other.
inline int code_of(const sys::Error& error) {
  const auto* failure = dynamic_cast<const FileError*>(&error);
  return failure != nullptr ? failure->code : 0;
}

/// Whether the way to a file has gone, or has a symlink on it that is not followed.
inline bool is_dead_end(int error) {
  return sys::is_absent(error) || error == ELOOP;
}

/// Passes on the result of a file operation, or throws if that has failed.
template <typename... Args>
int checked(int result, fmt::format_string<Args...> step, Args&&... args) {
  if (result >= 0) return result;
  const std::string what = sys::vformatted(step, fmt::make_format_args(args...));
  throw FileError(-result, what + ": " + sys::describe(-result));
}

/// Passes on what a look has found, or throws if that has failed.
inline sys::FileInfo looked_at(const sys::FileInfo& info, std::string_view what) {
  checked(-info.error, "cannot look at {}", what);
  return info;
}

/// Whether a look has found a file. Throws if it could not tell.
inline bool is_there(const sys::FileInfo& info, std::string_view what) {
  return !sys::is_absent(info.error) && looked_at(info, what).error == 0;
}

/// Owns what FileOps::open() has returned, which may be an error.
class Descriptor {
 public:
  Descriptor() = default;
  Descriptor(FileOps& files, int fd) : files_(&files), fd_(fd) {}
  Descriptor(Descriptor&& other) noexcept { *this = std::move(other); }
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(files_, other.files_);
    std::swap(fd_, other.fd_);
    return *this;
  }
  ~Descriptor() { close(); }

  FileOps& files() const { return *files_; }
  int get() const { return fd_; }
  explicit operator bool() const { return fd_ >= 0; }
  sys::FileInfo stat() const { return files_->stat(fd_, "", sys::Follow::No); }
  /// The names in a directory, which is at `path`. Throws on failure.
  std::vector<std::string> list(std::string_view path) const;
  int close() { return fd_ < 0 ? 0 : files_->close(std::exchange(fd_, -EBADF)); }

 private:
  FileOps* files_ = nullptr;
  int fd_ = -EBADF;
};

/// Enough to work inside a directory, and needs no permission to read it.
constexpr int kDirectoryOnly = O_PATH | O_DIRECTORY | O_NOFOLLOW;
constexpr int kReadDirectory = O_RDONLY | O_DIRECTORY | O_NOFOLLOW;

class Route;

/// A name in an open directory. Whatever becomes of the path that led there, all that is done to
/// the name is done in that directory. Results are as those of FileOps.
struct Place {
  std::shared_ptr<const Descriptor> directory{};
  std::string path{};
  /// With --follow, a source is the place that `path` leads to, which may have another name.
  std::shared_ptr<const Route> route{};

  FileOps& files() const { return directory->files(); }
  bool is_remote() const { return files().is_remote(directory->get()); }
  std::string name() const;
  Place sibling(std::string_view name) const;
  /// `name.N.ext`, or the place itself for 0.
  Place numbered(uint64_t number) const;

  sys::FileInfo stat(sys::Follow follow = sys::Follow::No) const;
  /// The same, but an error throws.
  sys::FileInfo look() const { return looked_at(stat(), path); }
  bool exists() const { return stat().error == 0; }
  Descriptor open(int flags, mode_t mode = 0) const;
  /// Opens the directory at this place, for places in it.
  auto enter(int flags = kDirectoryOnly) const { return std::make_shared<Descriptor>(open(flags)); }
  std::string read_link() const { return files().read_link(directory->get(), name()); }
  /// Throws unless it is a regular file, and one that no other user's link is borrowing.
  Descriptor open_to_read(sys::Follow follow = sys::Follow::No) const;
  /// The names in the directory at this place. Throws on failure.
  std::vector<Place> children() const;
  /// The names beside it, and its own.
  std::vector<std::string> neighbours() const;

  int make_directory(mode_t mode) const;
  int rename_over(const Place& target) const;
  /// EEXIST if the target is taken. Nobody else may be using this name.
  int rename_to(const Place& target) const;
  /// The same, but a target that is taken changes to a numbered one.
  int rename_to_free(Place& target) const;
  int unlink() const { return files().unlink(directory->get(), name(), 0); }
  int remove_if_empty() const { return files().unlink(directory->get(), name(), AT_REMOVEDIR); }
  /// A file, or a directory with all that it holds. Throws on failure.
  void remove_all() const;
  /// Makes the names in the directory outlast a power cut. Throws on failure.
  void sync_directory() const;
};

/// A low number from 1 up that is not taken. Trying each in turn would make the thousandth file
/// of a name cost a thousand looks.
template <typename Predicate>
uint64_t free_number(Predicate is_taken) {
  uint64_t taken = 0;
  uint64_t free = 1;
  while (is_taken(free)) taken = std::exchange(free, 2 * free);
  while (free - taken > 1) {
    const uint64_t middle = taken + (free - taken) / 2;
    (is_taken(middle) ? taken : free) = middle;
  }
  return free;
}

/// Whether a file is there that has the mtime and the content of the original, which can therefore
/// be deleted. A folder goes by its mtime alone. Throws if it cannot tell.
bool are_alike(const Place& copy, const Place& original);

/// The one T that the threads of this process have for a path, for as long as any of them uses it.
template <typename T>
std::shared_ptr<T> shared_at(const std::string& path) {
  // These are never destroyed, since a job on a dead mount may outlast main().
  static auto& mutex = *new std::mutex;
  static auto& all = *new std::map<std::string, std::weak_ptr<T>>;
  const std::lock_guard lock(mutex);
  std::erase_if(all, [](const auto& it) { return it.second.expired(); });
  std::shared_ptr<T> shared = all[path].lock();
  if (!shared) all[path] = shared = std::make_shared<T>();
  return shared;
}

}  // namespace dirwatch::deliver
