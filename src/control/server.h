#pragma once

#include <list>

#include "control/connection.h"
#include "sys/file.h"

namespace dirwatch {

/// The control socket. Nothing that a client does or fails to do can make it wait.
class ControlServer {
 public:
  /// Replaces a dead socket. Throws InUse for a live one, and Error for any other file.
  explicit ControlServer(std::string path);
  ~ControlServer();

  /// Serves the requests that have come, and tells `poller` what to wait for next.
  void step(sys::Poller& poller, Instant now, const Connection::Serve& serve);

 private:
  void accept(Instant now);
  bool drop_quietest();

  std::string path_;
  sys::Fd socket_;
  sys::FileInfo file_;
  std::list<Connection> connections_;
  Instant paused_until_;  ///< When there is no room for another client.
};

}  // namespace dirwatch
