#include "sys/fd.h"

#include <array>

#include "sys/error.h"
#include "sys/poller.h"

namespace dirwatch::sys {

Fd open_file(const std::string& path, int flags, mode_t mode) {
  return Fd(::open(path.c_str(), flags | O_CLOEXEC | O_NOCTTY, mode));
}

Fd open_at(const Fd& directory, const std::string& name, int flags) {
  return Fd(::openat(directory.get(), name.c_str(), flags | O_CLOEXEC | O_NOCTTY));
}

bool is_writable(int fd) {
  const int flags = ::fcntl(fd, F_GETFL);
  return flags >= 0 && (flags & O_ACCMODE) != O_RDONLY;
}

FileText read_all(const Fd& file, size_t limit) {
  std::string text;
  std::array<char, size_t{16} * 1024> buffer;
  while (text.size() <= limit) {
    const ssize_t size = ::read(file.get(), buffer.data(), buffer.size());
    if (size <= 0) return {size == 0 ? 0 : errno, std::move(text)};
    // Doubling near the limit would have two copies of nearly that size in memory.
    if (text.size() > limit / 8) text.reserve(limit + buffer.size());
    text.append(buffer.data(), static_cast<size_t>(size));
  }
  return {EFBIG, std::move(text)};
}

bool write_all(int fd, std::string_view data) {
  while (!data.empty()) {
    const ssize_t written = ::write(fd, data.data(), data.size());
    if (written < 0 && errno != EAGAIN) return false;
    if (written < 0) wait_for(fd, POLLOUT, 1h);
    if (written > 0) data.remove_prefix(static_cast<size_t>(written));
  }
  return true;
}

bool print(std::string_view text) {
  const bool is_written = write_all(STDOUT_FILENO, text);
  if (!is_written && errno != EPIPE) throw_errno("cannot write to stdout");
  return is_written;
}

void reserve_standard_streams() {
  for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; ++fd) {
    if (::fcntl(fd, F_GETFD) < 0) ::open("/dev/null", O_RDONLY);
  }
}

}  // namespace dirwatch::sys
