#include "run/announcer.h"

#include <fcntl.h>
#include <sys/socket.h>

#include <utility>

#include "sys/error.h"
#include "sys/log.h"
#include "sys/unix_socket.h"

namespace dirwatch {
namespace {

constexpr const char* kDefaultWaits =
    " A file that is written in place waits for 2 quiet seconds, or for 40 if its writer cannot be"
    " seen; --settle changes that.";
constexpr const char* kFolderWaits =
    " A folder waits for 5 quiet seconds, or for 40 if its writers cannot be seen; --settle "
    "changes that.";
constexpr Duration kTimeBetweenResends = 20ms;
constexpr Duration kFirstProgress = 1s;
constexpr Duration kProgressInterval = 250ms;

/// Reads a variable that commands are not to inherit. Empty if it is not set.
std::string take_variable(const char* name) {
  const char* found = std::getenv(name);
  std::string value = found == nullptr ? "" : found;
  ::unsetenv(name);
  return value;
}

}  // namespace

void say(const Config& config, std::string_view line) {
  if (!config.quiet && !line.empty()) sys::log_line(line);
}

Announcer::Announcer(const Config& config)
    : config_(config),
      ready_fd_(config.ready_fd),
      manager_socket_(take_variable("NOTIFY_SOCKET")),
      wants_progress_(!config.quiet && ::isatty(STDERR_FILENO) != 0) {
  if (manager_socket_.starts_with('@')) manager_socket_[0] = '\0';
  const std::chrono::microseconds limit(std::atoll(take_variable("WATCHDOG_USEC").c_str()));
  const long long pid = std::atoll(take_variable("WATCHDOG_PID").c_str());
  if (manager_socket_.empty() || limit <= 0s || (pid != 0 && pid != ::getpid())) return;
  heartbeat_period_ = std::min<std::chrono::microseconds>(limit / 2, 1h);
  heartbeat_at_ = {};
}

void Announcer::established(size_t available, size_t requested, std::string_view missing) {
  if (!config_.watch.scan_only) {
    std::string line =
        sys::formatted("Watches established ({} of {} paths).", available, requested);
    // A wait expects its PATH to be missing, so the count must not look like a failure.
    if ((config_.watch.until || config_.delivery.count) && !missing.empty()) {
      line += config_.watch.until == Until::Gone
                  ? sys::formatted(" {} is gone already.", missing)
                  : sys::formatted(" Waiting for {}, which does not exist yet.", missing);
    }
    if (config_.watch.takes_files && !config_.watch.settle) {
      line += config_.delivery.sets.folders ? kFolderWaits : kDefaultWaits;
    }
    say(config_, line);
  }
  if (const std::optional<int> fd = std::exchange(ready_fd_, std::nullopt)) {
    if (!sys::write_all(*fd, "\n")) {
      sys::log("cannot write to --ready-fd: {}", sys::describe(errno));
    }
    if (*fd > STDERR_FILENO) {
      ::close(*fd);
    } else {
      ::dup2(sys::open_file("/dev/null", O_RDWR).get(), *fd);  // No other file may take its place.
    }
  }
  notify_ready();
}

/// A service that starts stopped has started, and must not be timed out.
void Announcer::stopped() {
  say(config_, "Stopped.");
  notify_ready();
}

void Announcer::notify_ready() {
  // A wait is no service. In a service's script, it must not say that the service is ready.
  if (!std::exchange(has_said_ready_, true) && !config_.watch.until) tell_manager("READY=1");
}

void Announcer::tell_manager(std::string message) {
  if (!manager_socket_.empty()) unsent_.push_back(std::move(message));
}

bool Announcer::send(std::string_view message) const {
  const sys::Fd socket = sys::connect_to(manager_socket_, SOCK_DGRAM | SOCK_NONBLOCK);
  return socket && ::write(socket.get(), message.data(), message.size()) >= 0;
}

/// All services share the manager's socket, whose queue can be full while many of them start. The
/// messages then keep their order, and wait for a later step.
void Announcer::step(Instant now) {
  for (; !unsent_.empty(); unsent_.pop_front()) {
    if (send(unsent_.front())) continue;
    if (errno == EAGAIN) break;
    sys::log("cannot write to $NOTIFY_SOCKET: {}", sys::describe(errno));
  }
  resend_at_ = unsent_.empty() ? kNever : now + kTimeBetweenResends;
  if (now < heartbeat_at_) return;
  heartbeat_at_ = now + heartbeat_period_;
  send("WATCHDOG=1");  // A failure gets no warning, since the manager is sure to notice.
}

void Announcer::show_progress(Instant now, std::optional<size_t> files) {
  if (!wants_progress_) return;
  if (!files) {
    if (std::exchange(progress_at_, kNever) != kNever) sys::log_progress("");
  } else if (progress_at_ == kNever) {
    progress_at_ = now + kFirstProgress;
  } else if (now >= progress_at_) {
    sys::log_progress(sys::formatted("scanning, {} so far", sys::counted(*files, "file")));
    progress_at_ = now + kProgressInterval;
  }
}

}  // namespace dirwatch
