#include "run/watchdog.h"

#include <sys/socket.h>

#include <algorithm>
#include <cstdlib>

#include "sys/unix_socket.h"

namespace dirwatch {
namespace {

long long take_number(const char* variable) {
  const char* text = std::getenv(variable);
  const long long number = text == nullptr ? 0 : std::strtoll(text, nullptr, 10);
  ::unsetenv(variable);
  return number;
}

}  // namespace

Watchdog::Watchdog() {
  const std::chrono::microseconds limit(take_number("WATCHDOG_USEC"));
  const long long pid = take_number("WATCHDOG_PID");
  const char* socket = std::getenv("NOTIFY_SOCKET");
  if (socket == nullptr || limit <= 0s || (pid != 0 && pid != ::getpid())) return;
  socket_ = socket;
  if (socket_.starts_with('@')) socket_[0] = '\0';
  period_ = std::min<std::chrono::microseconds>(limit / 2, 1h);
  next_ = {};
}

/// A message that cannot be sent gets no warning, since the manager is sure to notice.
void Watchdog::step(Instant now) {
  if (now < next_) return;
  next_ = now + period_;
  const sys::Fd socket = sys::connect_to(socket_, SOCK_DGRAM | SOCK_NONBLOCK);
  std::ignore = sys::write_all(socket.get(), "WATCHDOG=1");
}

}  // namespace dirwatch
