#pragma once

#include <deque>

#include "run/config.h"

namespace dirwatch {

/// Writes a status line, which -q silences. An empty one is no line.
void say(const Config& config, std::string_view line);

/// Tells people, scripts and the service manager how far the run has come, and that it is alive.
class Announcer {
 public:
  /// Takes the manager's variables out of the environment, so it must be made before any thread is.
  explicit Announcer(const Config& config);

  /// `missing` is the first PATH that does not exist, or empty.
  void established(size_t available, size_t requested, std::string_view missing);
  void stopped();
  /// `message` is as for sd_notify(3). The next step sends it.
  void tell_manager(std::string message);
  /// Shows how many files a long scan has seen, if stderr is a terminal.
  void show_progress(Instant now, std::optional<size_t> files);

  void step(Instant now);
  Instant next_step() const { return std::min({resend_at_, heartbeat_at_, progress_at_}); }

 private:
  void notify_ready();
  bool send(std::string_view message) const;

  const Config& config_;
  std::optional<int> ready_fd_;
  std::string manager_socket_;
  bool has_said_ready_ = false;
  std::deque<std::string> unsent_;
  Instant resend_at_ = kNever;
  Duration heartbeat_period_{};  ///< For the manager's watchdog.
  Instant heartbeat_at_ = kNever;
  bool wants_progress_;
  Instant progress_at_ = kNever;
};

}  // namespace dirwatch
