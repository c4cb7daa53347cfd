#pragma once

#include <poll.h>

#include <vector>

#include "sys/clock.h"

namespace dirwatch::sys {

/// One wait of an event loop: each part adds what it waits for, then the loop calls wait().
class Poller {
 public:
  /// Errors and hang-ups end the wait even when `events` is 0. A negative `fd` is none.
  void add(int fd, short events) { wanted_.push_back({fd, events, 0}); }
  void wake_at(Instant when) { deadline_ = std::min(deadline_, when); }
  void wake_now() { deadline_ = Instant{}; }

  /// Sleeps until something that was added is due, and forgets what was added.
  void wait();

  /// What the last wait() found on `fd`, as poll(2) bits.
  int found(int fd) const;

 private:
  std::vector<pollfd> wanted_;
  std::vector<pollfd> found_;
  Instant deadline_ = kNever;
};

/// Waits for one descriptor, for at most `patience`. Returns the poll(2) bits found.
int wait_for(int fd, short events, Duration patience = {});

}  // namespace dirwatch::sys
