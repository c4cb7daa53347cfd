#pragma once

#include <map>

#include "control/connection.h"
#include "sys/file.h"

namespace dirwatch {

/// The control socket. Nothing that a client does or fails to do can make it wait.
class ControlServer {
 public:
  using Client = uint64_t;

  struct Call {
    Client client;
    Request request;
  };

  /// Replaces a dead socket. Throws InUse for a live one, and Error for any other file.
  explicit ControlServer(std::string path);
  ControlServer(const ControlServer&) = delete;
  ControlServer& operator=(const ControlServer&) = delete;
  ~ControlServer();

  /// The requests that have come. Each needs one reply().
  std::vector<Call> collect(const sys::Poller& poller, Instant now);
  void reply(Client client, const Reply& reply) { connections_.at(client).reply(reply); }
  void prepare(sys::Poller& poller) const;

 private:
  void remove_dead_socket() const;
  void accept(Instant now);
  bool drop_quietest();

  std::string path_;
  sys::Fd socket_;
  sys::FileInfo file_;
  std::map<Client, Connection> connections_;
  Client next_client_ = 0;
  std::optional<Instant> paused_until_;  ///< When there is no room for another client.
};

}  // namespace dirwatch
