#pragma once

#include <sys/syscall.h>
#include <sys/types.h>

#include <csignal>

#include "sys/fd.h"
#include "sys/file.h"
#include "sys/poller.h"
#include "sys/text.h"

namespace dirwatch::sys {

/// Tells when some other process has ended, whoever owns it. One that is not there has ended.
class ProcessWatch {
 public:
  explicit ProcessWatch(pid_t pid)
      : pid_(pid), fd_(static_cast<int>(::syscall(SYS_pidfd_open, pid, 0))) {}

  void prepare(Poller& poller) const {
    fd_ ? poller.add(fd_.get(), POLLIN) : poller.wake_at(next_look_);
  }

  bool has_ended(const Poller& poller, Instant now) {
    constexpr Duration kBetweenLooks = 100ms;
    if (fd_) return poller.found(fd_.get()) != 0;
    if (now < next_look_) return false;
    next_look_ = now + kBetweenLooks;
    if (::kill(pid_, 0) != 0 && errno == ESRCH) return true;
    // A process that its parent has not waited for still takes signals. The state is that of its
    // first thread, which the others can outlive.
    const std::string status =
        read_small_file(formatted("/proc/{}/status", pid_), Follow::Yes, SIZE_MAX).text;
    return status.find("\nState:\tZ") != std::string::npos &&
           status.find("\nThreads:\t1\n") != std::string::npos;
  }

 private:
  pid_t pid_;
  Fd fd_;  ///< Linux before 5.3 has none to give, and a container may refuse the call.
  Instant next_look_;
};

}  // namespace dirwatch::sys
