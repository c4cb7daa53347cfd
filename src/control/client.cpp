#include "control/client.h"

#include <sys/socket.h>

#include "control/protocol.h"
#include "sys/error.h"
#include "sys/log.h"
#include "sys/poller.h"
#include "sys/unix_socket.h"

namespace dirwatch {
namespace {

/// One request has one line for its reply, so nothing can follow the newline.
std::string read_reply(int socket, const std::string& path, Instant deadline) {
  std::string line;
  std::array<char, 4096> buffer;
  for (sys::Poller poller; !line.ends_with('\n');) {
    poller.add(socket, POLLIN);
    poller.wake_at(deadline);
    poller.wait();
    if (poller.found(socket) == 0) throw sys::Error("no reply from {} in time", path);
    const ssize_t size = ::read(socket, buffer.data(), buffer.size());
    if (size <= 0) throw sys::Error("the dirwatch at {} left without a reply", path);
    line.append(buffer.data(), static_cast<size_t>(size));
  }
  return line;
}

}  // namespace

bool send_requests(SendOptions options) {
  const Instant deadline =
      options.timeout ? std::chrono::steady_clock::now() + *options.timeout : kNever;
  const sys::Fd socket = sys::connect_to(options.socket, SOCK_STREAM);
  if (!socket) sys::throw_errno("cannot reach a dirwatch at {}", options.socket);
  if (options.verb == Verb::Status || options.verb == Verb::Metrics) options.quiet = false;
  if (options.paths.empty()) options.paths.emplace_back();
  bool all_ok = true;
  for (const std::string& path : options.paths) {
    if (!sys::write_all(socket.get(), encode_request({options.verb, path}) + '\n')) {
      sys::throw_errno("cannot send to {}", options.socket);
    }
    const std::string line = read_reply(socket.get(), options.socket, deadline);
    const Answer answer = decode_reply(line);
    all_ok = all_ok && answer.ok;
    if (!answer.ok) sys::log_line(answer.text);
    if (options.as_json) {
      sys::print(line);
    } else if (answer.ok && !options.quiet) {
      sys::print(answer.text + '\n');
    }
  }
  return all_ok;
}

}  // namespace dirwatch
