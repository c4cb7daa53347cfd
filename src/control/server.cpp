#include "control/server.h"

#include <sys/socket.h>
#include <sys/stat.h>

#include <algorithm>

#include "sys/error.h"
#include "sys/holder.h"
#include "sys/unix_socket.h"

namespace dirwatch {
namespace {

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

void remove_dead_socket(const std::string& path) {
  struct stat info {};
  if (::lstat(path.c_str(), &info) != 0) return;
  if (!S_ISSOCK(info.st_mode)) {
    throw sys::Error("{} exists and is not a socket; choose another name for --control", path);
  }
  if (!sys::outwait_holder([&] { return listener_at(path); })) throw_in_use(path);
  if (::unlink(path.c_str()) != 0 && errno != ENOENT) {
    sys::throw_errno("cannot replace the socket {}", path);
  }
}

}  // namespace

ControlServer::ControlServer(std::string path) : path_(std::move(path)) {
  remove_dead_socket(path_);
  socket_ = sys::listen_at(path_);
  if (!socket_ && errno == EADDRINUSE) throw_in_use(path_);
  if (!socket_) sys::throw_errno("cannot listen at {}", path_);
  file_ = sys::stat_path(path_, sys::Follow::No);
}

ControlServer::~ControlServer() {
  const sys::FileInfo now = sys::stat_path(path_, sys::Follow::No);
  if (now.device == file_.device && now.inode == file_.inode) ::unlink(path_.c_str());
}

void ControlServer::step(sys::Poller& poller, Instant now, const Connection::Serve& serve) {
  for (Connection& connection : connections_) connection.step(poller, now, serve);
  connections_.remove_if(std::mem_fn(&Connection::is_over));
  if (poller.found(socket_.get()) != 0) accept(now);
  now < paused_until_ ? poller.wake_at(paused_until_) : poller.add(socket_.get(), POLLIN);
  for (const Connection& connection : connections_) connection.prepare(poller);
}

void ControlServer::accept(Instant now) {
  constexpr Duration kPause = 100ms;
  // Scans and commands need descriptors too.
  const size_t most = std::min<size_t>(256, static_cast<size_t>(::sysconf(_SC_OPEN_MAX)) / 4);
  const bool has_room = connections_.size() < most || drop_quietest();
  sys::Fd socket(has_room ? ::accept4(socket_.get(), nullptr, nullptr, SOCK_CLOEXEC) : -1);
  if (socket) {
    connections_.emplace_back(std::move(socket), now);
  } else if (!has_room || errno != EMFILE || !drop_quietest()) {
    paused_until_ = now + kPause;
  }
}

bool ControlServer::drop_quietest() {
  const auto quietest = std::ranges::min_element(connections_, {}, &Connection::idle_since);
  if (quietest == connections_.end() || quietest->idle_since() == kNever) return false;
  connections_.erase(quietest);
  return true;
}

}  // namespace dirwatch
