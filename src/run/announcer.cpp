#include "run/announcer.h"

#include <fcntl.h>
#include <sys/socket.h>

#include <utility>

#include "sys/error.h"
#include "sys/log.h"
#include "sys/unix_socket.h"

namespace dirwatch {
namespace {

constexpr const char* kManagerVariable = "NOTIFY_SOCKET";
constexpr const char* kDefaultWaits =
    " A file that is written in place waits for 2 quiet seconds, or for 40 if its writer cannot be"
    " seen; --settle changes that.";
constexpr const char* kFolderWaits =
    " A folder waits for 5 quiet seconds, or for 40 if its writers cannot be seen; --settle "
    "changes that.";
constexpr Duration kTimeBetweenResends = 20ms;
constexpr Duration kFirstProgress = 1s;
constexpr Duration kProgressInterval = 250ms;

}  // namespace

Announcer::Announcer(const Config& config)
    : config_(config),
      ready_fd_(config.ready_fd),
      wants_progress_(!config.quiet && ::isatty(STDERR_FILENO) != 0) {
  if (const char* socket = std::getenv(kManagerVariable)) manager_socket_ = socket;
  if (manager_socket_.starts_with('@')) manager_socket_[0] = '\0';
  ::unsetenv(kManagerVariable);
}

void Announcer::say(std::string_view line) const {
  if (!config_.quiet && !line.empty()) sys::log_line(line);
}

void Announcer::established(size_t available, size_t requested, std::string_view missing,
                            size_t skipped) {
  if (skipped > 0) {
    sys::log("skipped {} made while stopped (--catch-up reports them)",
             sys::counted(skipped, "change"));
  }
  if (!config_.watch.scan_only) {
    std::string line =
        sys::formatted("Watches established ({} of {} paths).", available, requested);
    // Without --until, a missing PATH has had a warning.
    if (config_.watch.until && config_.watch.until != Until::Gone && !missing.empty()) {
      line += sys::formatted(" Waiting for {}, which does not exist yet.", missing);
    }
    if (config_.watch.takes_files && !config_.watch.settle) {
      line += config_.delivery.sets.folders ? kFolderWaits : kDefaultWaits;
    }
    say(line);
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
  say("Stopped.");
  notify_ready();
}

void Announcer::set_halt(std::string_view cause) {
  notify_manager(cause.empty() ? "STATUS=Running"
                               : "STATUS=Delivery is halted: " + sys::printable(cause));
}

void Announcer::notify_ready() {
  // A wait is no service. In a service's script, it must not say that the service is ready.
  if (!std::exchange(has_said_ready_, true) && !config_.watch.until) notify_manager("READY=1");
}

void Announcer::notify_manager(std::string message) {
  if (manager_socket_.empty()) return;
  unsent_.push_back(std::move(message));
  send_unsent();
}

void Announcer::resend(Instant now) {
  if (now < next_resend()) return;
  resend_at_ = now + kTimeBetweenResends;
  send_unsent();
}

/// All services share the manager's socket, whose queue can be full while many of them start. The
/// messages then keep their order, and wait for resend().
void Announcer::send_unsent() {
  for (; !unsent_.empty(); unsent_.pop_front()) {
    const sys::Fd socket = sys::connect_to(manager_socket_, SOCK_DGRAM | SOCK_NONBLOCK);
    if (socket && sys::write_all(socket.get(), unsent_.front())) continue;
    if (errno == EAGAIN) return;
    sys::log("cannot write to ${}: {}", kManagerVariable, sys::describe(errno));
  }
}

void Announcer::show_progress(Instant now, std::optional<size_t> files) {
  if (!wants_progress_) return;
  if (!files) {
    if (std::exchange(next_progress_, kNever) != kNever) sys::log_progress("");
  } else if (next_progress_ == kNever) {
    next_progress_ = now + kFirstProgress;
  } else if (now >= next_progress_) {
    sys::log_progress(sys::formatted("scanning, {} so far", sys::counted(*files, "file")));
    next_progress_ = now + kProgressInterval;
  }
}

}  // namespace dirwatch
