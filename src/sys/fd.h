#pragma once

#include <fcntl.h>
#include <unistd.h>

#include <string>
#include <string_view>
#include <utility>

namespace dirwatch::sys {

/// Owns a file descriptor; a negative one means none.
class Fd {
 public:
  Fd() = default;
  explicit Fd(int fd) : fd_(fd) {}
  Fd(Fd&& other) noexcept : fd_(std::exchange(other.fd_, -1)) {}
  Fd& operator=(Fd&& other) noexcept {
    std::swap(fd_, other.fd_);
    return *this;
  }
  ~Fd() { close(); }

  int get() const { return fd_; }
  explicit operator bool() const { return fd_ >= 0; }
  void close() {
    if (fd_ >= 0) ::close(std::exchange(fd_, -1));
  }

 private:
  int fd_ = -1;
};

/// open(2), close-on-exec. On failure the result is empty and errno says why.
Fd open_file(const std::string& path, int flags, mode_t mode = 0666);
Fd open_at(const Fd& directory, const std::string& name, int flags);

bool is_writable(int fd);

struct FileText {
  int error = 0;
  std::string text{};  ///< After an error, as much as has been read.
};

/// The rest of a file. The error is EFBIG if that has more than `limit` bytes.
FileText read_all(const Fd& file, size_t limit = std::string::npos);

/// Writes all of `data`, waiting if it must. On failure errno says why.
[[nodiscard]] bool write_all(int fd, std::string_view data);

/// Writes all of `text` to stdout. Returns false if the reader has gone, and throws on errors.
bool print(std::string_view text);

/// Puts an unusable descriptor at each of 0, 1 and 2 that is closed, so that no file opened later
/// is taken for a standard stream.
void reserve_standard_streams();

}  // namespace dirwatch::sys
