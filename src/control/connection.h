#pragma once

#include "control/messages.h"
#include "sys/fd.h"
#include "sys/poller.h"

namespace dirwatch {

/// One client of the control socket. It has one request under way at a time, and is not read from
/// until it has taken the reply, so what it can make the server hold is bounded.
class Connection {
 public:
  /// Carries a request out. The connection has to stay where it is until that has been answered.
  using Serve = std::function<void(const Request&, Responder)>;

  Connection(sys::Fd socket, Instant now) : socket_(std::move(socket)), last_heard_(now) {}

  /// Reads and writes what can be without waiting, and passes on at most one request.
  void step(const sys::Poller& poller, Instant now, const Serve& serve);
  void prepare(sys::Poller& poller) const;

  bool is_over() const { return at_end_ && is_ready() && unread_.empty(); }
  /// Never, while the client waits for a reply.
  Instant idle_since() const { return request_.empty() ? last_heard_ : kNever; }

 private:
  bool is_ready() const { return request_.empty() && unsent_.empty(); }
  bool has_line() const;
  void receive();
  void reply(const Reply& reply);
  void send();

  sys::Fd socket_;
  Instant last_heard_;
  std::string unread_;
  std::string unsent_;
  std::string request_;    ///< The line that is being answered.
  bool skipping_ = false;  ///< The rest of a line that was refused for its length.
  bool at_end_ = false;
};

}  // namespace dirwatch
