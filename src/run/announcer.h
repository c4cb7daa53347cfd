#pragma once

#include <deque>

#include "run/config.h"
#include "sys/text.h"

namespace dirwatch {

/// Tells people, scripts and the service manager how far the run has come.
class Announcer {
 public:
  /// Takes $NOTIFY_SOCKET out of the environment, so it must be made before any thread is.
  explicit Announcer(const Config& config);

  /// A status line, which -q silences. An empty one is no line.
  void say(std::string_view line) const;
  /// `missing` is the first PATH that does not exist, or empty.
  void established(size_t available, size_t requested, std::string_view missing, size_t skipped);
  void stopped();
  /// Tells the service manager that delivery is halted, and why; or, with no `cause`, that it is
  /// not.
  void set_halt(std::string_view cause);
  /// Sends what the service manager has had no room for so far.
  void resend(Instant now);
  Instant next_resend() const { return unsent_.empty() ? kNever : resend_at_; }

  /// Shows how many files a long scan has seen, if stderr is a terminal.
  void show_progress(Instant now, std::optional<size_t> files);
  Instant next_progress() const { return next_progress_; }

 private:
  void notify_ready();
  void notify_manager(std::string message);
  void send_unsent();

  const Config& config_;
  std::optional<int> ready_fd_;
  std::string manager_socket_;
  std::deque<std::string> unsent_;
  Instant resend_at_{};
  bool has_said_ready_ = false;
  bool wants_progress_;
  Instant next_progress_ = kNever;
};

}  // namespace dirwatch
