#pragma once

#include <sys/types.h>

#include "sys/fd.h"
#include "sys/poller.h"

namespace dirwatch::sys {

/// Tells when some other process has ended, whoever owns it. One that is not there has ended.
class ProcessWatch {
 public:
  explicit ProcessWatch(pid_t pid);

  void prepare(Poller& poller) const;
  bool has_ended(const Poller& poller, Instant now);

 private:
  pid_t pid_;
  Fd fd_;  ///< Linux before 5.3 has none to give, and a container may refuse the call.
  Instant next_look_;
};

}  // namespace dirwatch::sys
