#include "deliver/files/place.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <climits>
#include <cstdio>

#include "sys/directory.h"
#include "sys/error.h"

namespace dirwatch {
namespace {

/// Enough for renaming, and needs no permission to read.
constexpr int kPathOnly = O_PATH | O_DIRECTORY | O_CLOEXEC;

/// The stem is cut short if the name would be too long.
std::string numbered(std::string_view name, uint64_t number) {
  size_t stem = sys::extension_at(name);
  if (name.size() - stem > NAME_MAX / 2) stem = name.size();
  const std::string tail = sys::formatted(".{}{}", number, name.substr(stem));
  return std::string(name.substr(0, std::min(stem, NAME_MAX - tail.size()))) + tail;
}

}  // namespace

Place::Place(const std::string& top, std::string_view relative)
    : directory_(sys::open_file(top, kPathOnly)), directory_path_(top) {
  if (!directory_) sys::throw_errno("cannot write in {}", top);
  std::vector<std::string_view> names = sys::split_path(relative);
  if (names.empty() || std::ranges::count(names, "..") > 0) {
    throw sys::Error("'{}' is not a name inside {}", relative, top);
  }
  name_ = names.back();
  names.pop_back();
  for (const std::string_view name : names) enter(std::string(name));
}

void Place::enter(const std::string& name) {
  const std::string path = sys::join(directory_path_, name);
  if (::mkdirat(directory_.get(), name.c_str(), 0777) == 0) {
    sync();
  } else if (errno != EEXIST) {
    sys::throw_errno("cannot create {}", path);
  }
  directory_ = sys::Fd(::openat(directory_.get(), name.c_str(), kPathOnly | O_NOFOLLOW));
  if (!directory_) sys::throw_errno("cannot write in {}", path);
  directory_path_ = path;
}

int Place::replace_with(const std::string& source) const {
  return ::renameat(AT_FDCWD, source.c_str(), directory_.get(), name_.c_str()) == 0 ? 0 : errno;
}

int Place::claim_for(const std::string& source) {
  const std::string wanted = name_;
  for (;; name_ = free_variant_of(wanted)) {
    const int error = rename_unless_taken(source, directory_.get(), name_);
    if (error != EEXIST) return error;
  }
}

/// Trying each number in turn would make the thousandth file of a name cost a thousand looks.
std::string Place::free_variant_of(std::string_view name) const {
  const auto is_taken = [&](uint64_t number) {
    return sys::stat_at(directory_.get(), numbered(name, number).c_str(), sys::Follow::No).error ==
           0;
  };
  uint64_t taken = 0;
  uint64_t free = 1;
  while (is_taken(free)) taken = std::exchange(free, 2 * free);
  while (free - taken > 1) {
    const uint64_t middle = taken + (free - taken) / 2;
    (is_taken(middle) ? taken : free) = middle;
  }
  return numbered(name, free);
}

void Place::sync() const {
  sys::sync_directory(directory_path_);
}

int rename_unless_taken(const std::string& source, int directory, const std::string& target) {
  if (::renameat2(AT_FDCWD, source.c_str(), directory, target.c_str(), RENAME_NOREPLACE) == 0) {
    return 0;
  }
  if (errno != EINVAL) return errno;
  // NFS and many FUSE file systems lack the flag; a link refuses a taken name too.
  if (::linkat(AT_FDCWD, source.c_str(), directory, target.c_str(), 0) != 0) return errno;
  if (::unlink(source.c_str()) == 0) return 0;
  const int error = errno;
  ::unlinkat(directory, target.c_str(), 0);
  return error;
}

}  // namespace dirwatch
