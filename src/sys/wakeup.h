#pragma once

#include <sys/eventfd.h>

#include "sys/error.h"
#include "sys/fd.h"

namespace dirwatch::sys {

/// Lets any thread end the event loop's wait.
class Wakeup {
 public:
  Wakeup() : fd_(::eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC)) {
    if (!fd_) throw_errno("cannot create an eventfd");
  }

  int fd() const { return fd_.get(); }
  void ring() const { ::eventfd_write(fd_.get(), 1); }
  void clear() const {
    eventfd_t rings = 0;
    ::eventfd_read(fd_.get(), &rings);
  }

 private:
  Fd fd_;
};

}  // namespace dirwatch::sys
