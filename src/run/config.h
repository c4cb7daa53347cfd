#pragma once

#include "deliver/options.h"
#include "watch/options.h"

namespace dirwatch {

/// All that a run is told, checked and with every path absolute.
struct Config {
  std::vector<std::string> paths;
  WatchOptions watch;
  DeliveryOptions delivery;

  bool initial_scan = true;
  bool must_exist = false;
  bool starts_stopped = false;
  bool catch_up = false;
  bool compares_content = false;
  Duration init_delay{};

  std::optional<Duration> duration;
  std::optional<Duration> idle;
  std::optional<Duration> timeout;
  std::optional<pid_t> pid;
  Duration drain_timeout = 180s;

  Duration checkpoint_period = 1s;
  Duration reset_timeout = 180s;
  uint64_t max_resets = 5;

  std::string control_socket;  ///< As it was typed, since a socket's path must be short.
  Duration max_wait = 1h;      ///< A file that has waited longer makes the run unhealthy.
  std::optional<int> ready_fd;
  bool quiet = false;
  bool shows_top = false;

  /// Whether --until ready counts only the files that this run reports.
  bool awaits_news() const {
    return watch.until == Until::Ready && (!initial_scan || delivery.keeps_state());
  }
};

}  // namespace dirwatch
