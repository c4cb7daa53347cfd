#include "sys/stderr_tap.h"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <condition_variable>
#include <csignal>
#include <cstring>
#include <functional>
#include <vector>

#include "sys/poller.h"
#include "sys/thread_pool.h"

namespace dirwatch::sys {
namespace {

constexpr size_t kTailSize = 2048;
using Chunk = std::array<char, 16384>;

/// The socket to the process that takes over. Its closing tells that process that this one is gone.
int heir_socket = -1;
pid_t heir = -1;
/// A thread of its own for each pipe would add a tenth to the time of a short command. The pool is
/// never destroyed, since a job may outlast main().
ThreadPool* relays = nullptr;

/// What stderr refuses is dropped, so that the child is none the worse.
void pass_on(const char* data, ssize_t size) {
  if (size > 0) std::ignore = write_all(STDERR_FILENO, {data, static_cast<size_t>(size)});
}

/// A message of one byte that carries one descriptor.
struct Parcel {
  char byte = 0;
  iovec data{&byte, 1};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> control{};
  msghdr message{nullptr, 0, &data, 1, control.data(), control.size(), 0};
};

bool send_to_heir(int fd) {
  Parcel parcel;
  cmsghdr* header = CMSG_FIRSTHDR(&parcel.message);
  header->cmsg_len = CMSG_LEN(sizeof fd);
  header->cmsg_level = SOL_SOCKET;
  header->cmsg_type = SCM_RIGHTS;
  std::memcpy(CMSG_DATA(header), &fd, sizeof fd);
  return ::sendmsg(heir_socket, &parcel.message, MSG_DONTWAIT | MSG_NOSIGNAL) > 0;
}

/// Returns false once the sender has gone.
bool receive_pipe(int socket, std::vector<pollfd>& pipes) {
  Parcel parcel;
  if (::recvmsg(socket, &parcel.message, 0) <= 0) return false;
  if (const cmsghdr* header = CMSG_FIRSTHDR(&parcel.message)) {
    std::memcpy(&pipes.emplace_back().fd, CMSG_DATA(header), sizeof(int));
  }
  return true;
}

/// While the parent lives, this only holds each pipe until its writers have closed it.
[[noreturn]] void be_heir(int socket) {
  sigset_t signals;
  ::sigfillset(&signals);
  ::sigprocmask(SIG_SETMASK, &signals, nullptr);
  ::setsid();
  ::prctl(PR_SET_NAME, "stderr-relay");
  std::ignore = ::chdir("/");
  ::dup2(socket, STDIN_FILENO);
  ::close(STDOUT_FILENO);
  ::closefrom(STDERR_FILENO + 1);

  std::vector<pollfd> fds{{STDIN_FILENO, POLLIN, 0}};
  while (fds[0].fd >= 0 || fds.size() > 1) {
    ::poll(fds.data(), fds.size(), -1);
    // The socket comes first. If the parent has gone, a pipe that was closed since is yet to be
    // read.
    if (fds[0].revents != 0) {
      if (receive_pipe(fds[0].fd, fds)) continue;
      fds[0].fd = -1;
      for (pollfd& it : fds) it.events = POLLIN;
      // A parent that is about to exit waits for this process, unless it hears that there is work.
      ::poll(fds.data(), fds.size(), 0);
      const auto is_live = [](const pollfd& it) { return it.fd >= 0 && it.revents != POLLHUP; };
      if (std::ranges::any_of(fds, is_live)) ::send(STDIN_FILENO, "", 1, MSG_NOSIGNAL);
      continue;
    }
    for (size_t i = fds.size() - 1; i > 0; --i) {
      if (fds[i].revents == 0) continue;
      Chunk chunk;
      const ssize_t size = fds[0].fd < 0 ? ::read(fds[i].fd, chunk.data(), chunk.size()) : 0;
      pass_on(chunk.data(), size);
      if (size > 0) continue;
      ::close(fds[i].fd);
      fds.erase(fds.begin() + static_cast<ptrdiff_t>(i));
    }
  }
  ::_exit(0);
}

}  // namespace

struct StderrTap::Relay {
  Fd pipe;
  std::mutex mutex;
  std::condition_variable progress;
  std::string tail;
  uint64_t taken = 0;
  uint64_t passed_on = 0;

  void run() {
    Chunk chunk;
    for (;;) {
      if (wait_for(pipe.get(), POLLIN, 1h) == 0) continue;
      std::unique_lock lock(mutex);
      const ssize_t size = ::read(pipe.get(), chunk.data(), chunk.size());
      if (size <= 0) return;
      taken += static_cast<size_t>(size);
      tail.append(chunk.data(), static_cast<size_t>(size));
      tail.erase(0, tail.size() - std::min(tail.size(), kTailSize));
      lock.unlock();
      pass_on(chunk.data(), size);
      lock.lock();
      passed_on = taken;
      progress.notify_one();
    }
  }
};

void StderrTap::enable() {
  std::array<int, 2> ends{};
  if (::isatty(STDERR_FILENO) != 0 ||
      ::socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    return;
  }
  heir = ::fork();
  if (heir == 0) be_heir(ends[1]);
  ::close(ends[1]);
  heir_socket = ends[0];
  relays = new ThreadPool;
}

void StderrTap::disable() {
  if (heir < 0) return;
  ::shutdown(heir_socket, SHUT_WR);
  char stays = 0;
  if (wait_for(heir_socket, POLLIN, 1s) != 0 && ::read(heir_socket, &stays, 1) <= 0)
    ::waitpid(heir, nullptr, 0);
}

StderrTap::StderrTap() {
  std::array<int, 2> ends{};
  if (heir < 0 || ::pipe2(ends.data(), O_CLOEXEC) != 0) return;
  relay_ = std::make_shared<Relay>();
  relay_->pipe = Fd(ends[0]);
  child_end_ = Fd(ends[1]);
  std::function<void()> job = std::bind_front(&Relay::run, relay_);
  if (!send_to_heir(ends[0]) || !relays->try_submit(job)) child_end_.close();
}

/// The child may have left a process behind that has the pipe open, so its end is not waited for.
std::string StderrTap::finish(const std::atomic<int>& signal) {
  if (!child_end_) return {};
  child_end_.close();
  Relay& relay = *relay_;
  std::unique_lock lock(relay.mutex);
  int unread = 0;
  ::ioctl(relay.pipe.get(), FIONREAD, &unread);
  const uint64_t all = relay.taken + static_cast<uint64_t>(unread);
  const auto is_through = [&] { return relay.passed_on >= all; };
  while (!relay.progress.wait_for(lock, 100ms, is_through) && signal == 0) continue;
  return relay.tail;
}

}  // namespace dirwatch::sys
