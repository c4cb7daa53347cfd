#include "sys/process_watch.h"

#include <sys/syscall.h>

#include <csignal>

#include "sys/directory.h"
#include "sys/file.h"
#include "sys/text.h"

namespace dirwatch::sys {

ProcessWatch::ProcessWatch(pid_t pid)
    : pid_(pid), fd_(static_cast<int>(::syscall(SYS_pidfd_open, pid, 0))) {}

void ProcessWatch::prepare(Poller& poller) const {
  fd_ ? poller.add(fd_.get(), POLLIN) : poller.wake_at(next_look_);
}

bool ProcessWatch::has_ended(const Poller& poller, Instant now) {
  constexpr Duration kBetweenLooks = 100ms;
  constexpr size_t kLongestStat = 4096;
  if (fd_) return poller.found(fd_.get()) != 0;
  if (now < next_look_) return false;
  next_look_ = now + kBetweenLooks;
  if (::kill(pid_, 0) != 0 && errno == ESRCH) return true;
  // A process that its parent has not waited for still takes signals. Its state follows its name.
  const std::string stat =
      read_small_file(formatted("/proc/{}/stat", pid_), Follow::Yes, kLongestStat).text;
  const size_t name_end = stat.rfind(')');
  // That is the state of its first thread, which the others can outlive.
  return name_end != std::string::npos && stat.compare(name_end, 3, ") Z") == 0 &&
         names_in(formatted("/proc/{}/task", pid_)).size() <= 1;
}

}  // namespace dirwatch::sys
