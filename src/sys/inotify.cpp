#include "sys/inotify.h"

#include <sys/ioctl.h>

#include <algorithm>
#include <array>
#include <climits>
#include <cstring>

#include "sys/error.h"

namespace dirwatch::sys {
namespace {

constexpr size_t kBufferSize = size_t{64} * 1024;
constexpr size_t kLargestEvent = 2 * sizeof(inotify_event) + NAME_MAX + 1;

/// Reads one buffer of events, and returns the number of bytes that they took.
size_t read_once(int fd, std::deque<InotifyEvent>& events) {
  std::array<char, kBufferSize> buffer;
  const ssize_t size = ::read(fd, buffer.data(), buffer.size());
  if (size < 0 && errno == EAGAIN) return 0;
  if (size < 0) throw_errno("cannot read inotify events");
  for (const char* at = buffer.data(); at < buffer.data() + size;) {
    inotify_event head{};
    std::memcpy(&head, at, sizeof head);
    at += sizeof head;
    events.push_back({head.wd, head.mask, head.cookie, {at, ::strnlen(at, head.len)}});
    at += head.len;
  }
  return static_cast<size_t>(size);
}

/// Reading on until the queue is empty would never end beside a fast writer.
void read_queued(int fd, std::deque<InotifyEvent>& events) {
  int left = 0;
  ::ioctl(fd, FIONREAD, &left);
  while (left > 0) left -= static_cast<int>(std::max<size_t>(read_once(fd, events), 1));
}

}  // namespace

void drop_past_capacity(std::deque<InotifyEvent>& events, size_t before) {
  constexpr size_t kCapacity = size_t{1} << 17U;
  if (before < kCapacity || events.size() == before) return;
  events.resize(before);
  if ((events.back().mask & IN_Q_OVERFLOW) == 0) events.push_back({-1, IN_Q_OVERFLOW, 0, {}});
}

Inotify::Inotify() : fd_(::inotify_init1(IN_NONBLOCK | IN_CLOEXEC)), error_(fd_ ? 0 : errno) {}

int Inotify::add(const std::string& path, uint32_t mask) {
  if (!fd_) return -error_;
  const int wd = ::inotify_add_watch(fd_.get(), path.c_str(), mask);
  return wd < 0 ? -errno : wd;
}

void Inotify::remove(int wd) {
  ::inotify_rm_watch(fd_.get(), wd);
}

void Inotify::read(std::deque<InotifyEvent>& events) {
  if (!fd_) return;
  const auto first = static_cast<std::ptrdiff_t>(events.size());
  // The kernel fills the buffer as far as it can, so room left over means an empty queue.
  if (read_once(fd_.get(), events) + kLargestEvent > kBufferSize) read_queued(fd_.get(), events);

  // The kernel queues one overflow event at a time, so events may also have been lost behind it.
  // It is therefore moved to the end of all that was queued when it was read.
  const auto is_overflow = [](const InotifyEvent& it) { return (it.mask & IN_Q_OVERFLOW) != 0; };
  if (std::none_of(events.begin() + first, events.end(), is_overflow)) return;
  read_queued(fd_.get(), events);
  events.erase(std::remove_if(events.begin() + first, events.end(), is_overflow), events.end());
  events.push_back({-1, IN_Q_OVERFLOW, 0, {}});
}

}  // namespace dirwatch::sys
