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

std::mutex log_mutex;
/// Never destroyed, because a worker that was stuck on a mount may still log during exit.
std::string& unwritten = *new std::string;
/// What erases the progress line or the drawing that the next text is to replace.
std::string_view eraser;

void add_to_log(const std::string& text, std::string_view its_eraser) {
  if (const std::lock_guard lock(log_mutex); unwritten.size() < kMaxUnwritten) {
    unwritten.append(std::exchange(eraser, its_eraser)).append(text);
  }
  flush_log();
}

}  // namespace

void log_line(std::string_view message) {
  add_to_log(PROGRAM_NAME ": " + printable(message) + '\n', "");
}

void trace_line(std::string_view message) {
  const WallTime now = std::chrono::system_clock::now();
  log("{}.{:03} {}", format_time(now, "%T"), Duration(nanosecond_part(now)) / 1ms, message);
}

void log_progress(const std::string& message) {
  message.empty() ? add_to_log("", "") : add_to_log(PROGRAM_NAME ": " + message, "\r\033[K");
}

void set_drawing_below(bool is_there) {
  const std::lock_guard lock(log_mutex);
  eraser = is_there && ::isatty(STDERR_FILENO) != 0 ? "\r\033[J" : "";
}

bool flush_log(Duration patience) {
  const std::lock_guard lock(log_mutex);
  while (!unwritten.empty() && wait_for(STDERR_FILENO, POLLOUT, patience) != 0) {
    const size_t size = std::min<size_t>(unwritten.size(), PIPE_BUF);
    const ssize_t written = ::write(STDERR_FILENO, unwritten.data(), size);
    unwritten.erase(0, written < 0 ? unwritten.size() : static_cast<size_t>(written));
  }
  return unwritten.empty();
}

}  // namespace dirwatch::sys
