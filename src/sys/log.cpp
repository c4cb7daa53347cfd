#include "sys/log.h"

#include <unistd.h>

#include <climits>
#include <mutex>
#include <utility>

#include "sys/calendar.h"
#include "sys/poller.h"

namespace dirwatch::sys {
namespace {

constexpr size_t kMaxUnwritten = size_t{1} << 20U;

bool tracing = false;

struct Log {
  std::mutex mutex;
  std::string unwritten;
  bool shows_progress = false;
  bool has_drawing_below = false;

  void write(Duration patience = {}) {
    while (!unwritten.empty() && wait_for(STDERR_FILENO, POLLOUT, patience) != 0) {
      const size_t size = std::min<size_t>(unwritten.size(), PIPE_BUF);
      const ssize_t written = ::write(STDERR_FILENO, unwritten.data(), size);
      unwritten.erase(0, written < 0 ? unwritten.size() : static_cast<size_t>(written));
    }
  }

  void add(std::string_view message, bool is_progress) {
    const std::lock_guard lock(mutex);
    if (unwritten.size() < kMaxUnwritten) {
      if (shows_progress) unwritten += "\r\033[K";
      if (std::exchange(has_drawing_below, false)) unwritten += "\r\033[J";
      if (!message.empty()) unwritten += PROGRAM_NAME ": " + printable(message);
      if (!is_progress) unwritten += '\n';
      shows_progress = is_progress && !message.empty();
    }
    write();
  }
};

/// Never destroyed, because a worker that was stuck on a mount may still log during exit.
Log& the_log() {
  static Log& log = *new Log;
  return log;
}

}  // namespace

void log_line(std::string_view message) {
  the_log().add(message, false);
}

void enable_tracing() {
  tracing = true;
}

bool is_tracing() {
  return tracing;
}

void trace_line(std::string_view message) {
  const WallTime now = std::chrono::system_clock::now();
  log("{}.{:03} {}", format_time(now, "%T"), Duration(nanosecond_part(now)) / 1ms, message);
}

void log_progress(std::string_view message) {
  the_log().add(message, true);
}

void set_drawing_below(bool is_there) {
  Log& log = the_log();
  const std::lock_guard lock(log.mutex);
  log.has_drawing_below = is_there && ::isatty(STDERR_FILENO) != 0;
}

void flush_log(Poller& poller) {
  Log& log = the_log();
  const std::lock_guard lock(log.mutex);
  log.write();
  if (!log.unwritten.empty()) poller.add(STDERR_FILENO, POLLOUT);
}

void finish_log() {
  Log& log = the_log();
  const std::lock_guard lock(log.mutex);
  log.write(std::chrono::seconds(1));
}

}  // namespace dirwatch::sys
