#include "control/connection.h"

#include <sys/socket.h>

#include <utility>

#include "control/protocol.h"
#include "sys/text.h"

namespace dirwatch {

void Connection::step(const sys::Poller& poller, Instant now, const Serve& serve) {
  if (poller.found(socket_.get()) != 0) {
    last_heard_ = now;
    send();
    if (is_ready() && !has_line()) receive();
  }
  if (!is_ready() || !has_line()) return;
  const size_t end = unread_.find('\n');
  std::string line = unread_.substr(0, end);
  unread_.erase(0, end == std::string::npos ? end : end + 1);
  if (std::exchange(skipping_, end == std::string::npos)) return;
  if (line.size() > kLongestRequest) {
    return reply(
        {Refusal::TooLong, sys::formatted("a request may have at most {} bytes", kLongestRequest)});
  }
  if (sys::trimmed(line).empty()) return;

  request_ = std::move(line);
  const std::variant<Request, Reply> decoded = decode_request(request_);
  if (const Reply* refusal = std::get_if<Reply>(&decoded)) return reply(*refusal);
  serve(std::get<Request>(decoded), std::bind_front(&Connection::reply, this));
}

bool Connection::has_line() const {
  return unread_.size() > kLongestRequest || (at_end_ && !unread_.empty()) ||
         unread_.find('\n') != std::string::npos;
}

void Connection::receive() {
  std::array<char, kLongestRequest> buffer;
  const ssize_t size = ::recv(socket_.get(), buffer.data(), buffer.size(), MSG_DONTWAIT);
  if (size > 0) {
    unread_.append(buffer.data(), static_cast<size_t>(size));
  } else if (size == 0 || errno != EAGAIN) {
    at_end_ = true;
  }
}

void Connection::reply(const Reply& reply) {
  unsent_ = encode_reply(reply, std::exchange(request_, {})) + '\n';
  send();
}

/// A client that has left still gets its requests carried out.
void Connection::send() {
  if (unsent_.empty()) return;
  const ssize_t sent =
      ::send(socket_.get(), unsent_.data(), unsent_.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
  if (sent >= 0) {
    unsent_.erase(0, static_cast<size_t>(sent));
  } else if (errno != EAGAIN) {
    unsent_.clear();
  }
}

void Connection::prepare(sys::Poller& poller) const {
  if (!request_.empty()) return;
  if (!unsent_.empty()) {
    poller.add(socket_.get(), POLLOUT);
  } else if (has_line() || at_end_) {
    poller.wake_now();
  } else {
    poller.add(socket_.get(), POLLIN);
  }
}

}  // namespace dirwatch
