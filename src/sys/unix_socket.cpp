#include "sys/unix_socket.h"

#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include <cstddef>

#include "sys/error.h"

namespace dirwatch::sys {
namespace {

using Attach = int (*)(int, const sockaddr*, socklen_t);

Fd open_socket(const std::string& path, int type, Attach attach) {
  sockaddr_un address{.sun_family = AF_UNIX, .sun_path = {}};
  if (path.size() >= sizeof address.sun_path) {
    throw Error("the socket path {} is longer than the limit of {} bytes", path,
                sizeof address.sun_path - 1);
  }
  path.copy(address.sun_path, path.size());
  const auto size = static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + path.size());
  Fd socket(::socket(AF_UNIX, type | SOCK_CLOEXEC, 0));
  // The file that bind(2) makes takes its mode from the socket.
  if (!socket || ::fchmod(socket.get(), 0600) != 0 ||
      attach(socket.get(), reinterpret_cast<const sockaddr*>(&address), size) != 0) {
    return {};
  }
  return socket;
}

}  // namespace

Fd listen_at(const std::string& path) {
  Fd socket = open_socket(path, SOCK_STREAM | SOCK_NONBLOCK, &::bind);
  if (!socket || ::listen(socket.get(), SOMAXCONN) != 0) return {};
  return socket;
}

Fd connect_to(const std::string& path, int type) {
  return open_socket(path, type, &::connect);
}

}  // namespace dirwatch::sys
