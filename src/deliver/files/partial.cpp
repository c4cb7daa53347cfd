#include "deliver/files/partial.h"

#include <fcntl.h>
#include <unistd.h>

#include "model/own_names.h"
#include "sys/directory.h"
#include "sys/error.h"
#include "sys/path.h"
#include "sys/process.h"

namespace dirwatch {
namespace {

std::string prefix_for(std::string_view tag) {
  return sys::formatted("{}{}-", kPartialPrefix, tag);
}

std::string random_name(std::string_view tag) {
  uint64_t number = 0;
  if (::getentropy(&number, sizeof number) != 0) sys::throw_errno("cannot make a random name");
  return sys::formatted("{}{:016x}{}", prefix_for(tag), number, kPartialSuffix);
}

struct flock whole_file(short type) {
  struct flock lock {};
  lock.l_type = type;
  return lock;
}

bool is_locked(const std::string& path) {
  const sys::Fd file = sys::open_file(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK);
  struct flock lock = whole_file(F_WRLCK);
  return file && ::fcntl(file.get(), F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
}

}  // namespace

Partial::Partial(const std::string& directory, std::string_view tag, mode_t mode)
    : path_(sys::join(directory, random_name(tag))),
      file_(sys::open_file(path_, O_WRONLY | O_CREAT | O_EXCL, mode)) {
  if (!file_) fail();
  // The lock has a descriptor of its own, which no command inherits and which outlasts close().
  lock_ = sys::open_file(path_, O_RDONLY);
  const struct flock lock = whole_file(F_RDLCK);
  ::fcntl(lock_.get(), F_OFD_SETLK, &lock);
}

Partial::~Partial() {
  if (!kept_) ::unlink(path_.c_str());
}

void Partial::link_to(const std::string& target) {
  file_.close();
  if (::unlink(path_.c_str()) != 0 || ::symlink(target.c_str(), path_.c_str()) != 0) fail();
}

void Partial::check_for_room() const {
  constexpr off_t kPastTheLastBlock = off_t{64} * 1024;
  const auto size = static_cast<off_t>(sys::stat_fd(fd()).size);
  if (::pwrite(fd(), "", 1, size + kPastTheLastBlock) != 1 || ::ftruncate(fd(), size) != 0) fail();
}

void Partial::sync() const {
  if (file_ && ::fsync(fd()) != 0) fail();
}

void Partial::close() {
  sync();
  sys::close_for_good(file_);
}

void Partial::fail() const {
  sys::throw_errno("cannot write in {}", sys::parent_of(path_));
}

void Partial::remove_leftovers(const std::string& directory, std::string_view tag) {
  const std::string prefix = prefix_for(tag);
  for (const std::string& name : sys::names_in(directory)) {
    if (!name.starts_with(prefix) || !is_partial_name(name)) continue;
    const std::string path = sys::join(directory, name);
    if (!is_locked(path)) ::unlink(path.c_str());
  }
}

}  // namespace dirwatch
