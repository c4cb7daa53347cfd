#include "watch/disk/opener.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include "sys/text.h"
#include "sys/unix_socket.h"

namespace dirwatch {
namespace {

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

class LinuxOpener final : public Opener {
 public:
  std::unique_ptr<OpenFile> open(const std::string& path, sys::Follow follow) override {
    const int flags =
        O_RDONLY | O_NONBLOCK | O_NOCTTY | (follow == sys::Follow::Yes ? 0 : O_NOFOLLOW);
    return std::make_unique<LinuxFile>(sys::open_file(path, flags));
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
};

}  // namespace

std::shared_ptr<Opener> linux_opener() {
  return std::make_shared<LinuxOpener>();
}

}  // namespace dirwatch
