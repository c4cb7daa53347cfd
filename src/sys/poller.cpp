#include "sys/poller.h"

#include "sys/error.h"

namespace dirwatch::sys {
namespace {

timespec to_timespec(Duration duration) {
  return {static_cast<time_t>(std::min<int64_t>(duration / 1s, INT32_MAX)),
          static_cast<long>((duration % 1s).count())};
}

}  // namespace

void Poller::wait() {
  timespec left{};
  if (deadline_ != kNever) {
    left = to_timespec(std::max(Duration{}, deadline_ - std::chrono::steady_clock::now()));
  }
  if (::ppoll(wanted_.data(), wanted_.size(), deadline_ == kNever ? nullptr : &left, nullptr) < 0 &&
      errno != EINTR) {
    throw_errno("cannot wait for events");
  }
  found_.swap(wanted_);
  wanted_.clear();
  deadline_ = kNever;
}

int Poller::found(int fd) const {
  int events = 0;
  for (const pollfd& entry : found_) {
    if (entry.fd == fd) events |= entry.revents;
  }
  return events;
}

int wait_for(int fd, short events, Duration patience) {
  pollfd entry{fd, events, 0};
  const timespec left = to_timespec(patience);
  ::ppoll(&entry, 1, &left, nullptr);
  return entry.revents;
}

}  // namespace dirwatch::sys
