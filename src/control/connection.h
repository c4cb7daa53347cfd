#pragma once

#include "control/messages.h"
#include "sys/fd.h"
#include "sys/poller.h"

namespace dirwatch {

/// One client of the control socket. It has one request under way at a time, and is not read from
/// until it has taken the reply, so what it can make the server hold is bounded.
class Connection {
 public:
  explicit Connection(sys::Fd socket) : socket_(std::move(socket)) {}

  /// Reads and writes what can be without waiting. Returns a request that needs a reply.
  std::optional<Request> step(const sys::Poller& poller, Instant now);
  void reply(const Reply& reply);
  void prepare(sys::Poller& poller) const;

  bool awaits_reply() const { return request_.has_value(); }
  bool is_over() const { return at_end_ && is_ready() && unread_.empty(); }
  Instant last_heard() const { return last_heard_; }

 private:
  bool is_ready() const { return !awaits_reply() && unsent_.empty(); }
  bool has_line() const;
  void receive();
  void send();
  std::optional<Request> take_line();

  sys::Fd socket_;
  std::string unread_;
  std::string unsent_;
  std::optional<std::string> request_;  ///< The line that is being answered.
  bool skipping_ = false;               ///< The rest of a line that was refused for its length.
  bool at_end_ = false;
  Instant last_heard_ = kNever;
};

}  // namespace dirwatch
