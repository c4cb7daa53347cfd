#include "control/server.h"

#include <sys/socket.h>
#include <sys/stat.h>

#include <algorithm>

#include "sys/error.h"
#include "sys/holder.h"
#include "sys/unix_socket.h"

namespace dirwatch {
namespace {

constexpr Duration kPause = 100ms;

/// Scans and commands need descriptors too.
size_t max_connections() {
  return std::min<size_t>(256, static_cast<size_t>(::sysconf(_SC_OPEN_MAX)) / 4);
}

[[noreturn]] void throw_in_use(const std::string& path) {
  throw sys::InUse("the socket {} is in use by another process", path);
}

/// The pid of the process that began to listen there, or 0 if that is unknown. Empty if none does.
std::optional<pid_t> listener_at(const std::string& path) {
  const sys::Fd socket = sys::connect_to(path, SOCK_STREAM | SOCK_NONBLOCK);
  if (!socket && (errno == ECONNREFUSED || errno == ENOENT)) return std::nullopt;
  if (!socket && errno != EAGAIN) sys::throw_errno("cannot replace the socket {}", path);
  ucred peer{};
  socklen_t size = sizeof peer;
  ::getsockopt(socket.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size);
  return peer.pid;
}

}  // namespace

ControlServer::ControlServer(std::string path) : path_(std::move(path)) {
  remove_dead_socket();
  socket_ = sys::listen_at(path_);
  if (!socket_ && errno == EADDRINUSE) throw_in_use(path_);
  if (!socket_) sys::throw_errno("cannot listen at {}", path_);
  file_ = sys::stat_path(path_, sys::Follow::No);
}

ControlServer::~ControlServer() {
  const sys::FileInfo now = sys::stat_path(path_, sys::Follow::No);
  if (now.device == file_.device && now.inode == file_.inode) ::unlink(path_.c_str());
}

void ControlServer::remove_dead_socket() const {
  struct stat info {};
  if (::lstat(path_.c_str(), &info) != 0) return;
  if (!S_ISSOCK(info.st_mode)) {
    throw sys::Error("{} exists and is not a socket; choose another name for --control", path_);
  }
  if (!sys::outwait_holder([&] { return listener_at(path_); })) throw_in_use(path_);
  if (::unlink(path_.c_str()) != 0 && errno != ENOENT) {
    sys::throw_errno("cannot replace the socket {}", path_);
  }
}

std::vector<ControlServer::Call> ControlServer::collect(const sys::Poller& poller, Instant now) {
  if (paused_until_ && now >= *paused_until_) paused_until_.reset();
  if (poller.found(socket_.get()) != 0) accept(now);
  std::vector<Call> calls;
  for (auto& [client, connection] : connections_) {
    if (auto request = connection.step(poller, now)) calls.push_back({client, std::move(*request)});
  }
  std::erase_if(connections_, [](const auto& entry) { return entry.second.is_over(); });
  return calls;
}

void ControlServer::accept(Instant now) {
  const bool has_room = connections_.size() < max_connections() || drop_quietest();
  sys::Fd socket(has_room ? ::accept4(socket_.get(), nullptr, nullptr, SOCK_CLOEXEC) : -1);
  if (socket) {
    connections_.emplace(next_client_++, std::move(socket));
  } else if (!has_room || errno != EMFILE || !drop_quietest()) {
    paused_until_ = now + kPause;
  }
}

bool ControlServer::drop_quietest() {
  const auto quietest = std::ranges::min_element(connections_, {}, [](const auto& entry) {
    return entry.second.awaits_reply() ? kNever : entry.second.last_heard();
  });
  if (quietest == connections_.end() || quietest->second.awaits_reply()) return false;
  connections_.erase(quietest);
  return true;
}

void ControlServer::prepare(sys::Poller& poller) const {
  if (paused_until_) {
    poller.wake_at(*paused_until_);
  } else {
    poller.add(socket_.get(), POLLIN);
  }
  for (const auto& [client, connection] : connections_) connection.prepare(poller);
}

}  // namespace dirwatch
