#pragma once

#include "model/change.h"
#include "model/scope.h"

namespace dirwatch {

enum class PollMode : uint8_t { Auto, Always, Never };

struct WatchOptions {
  std::shared_ptr<const Filter> filter = std::make_shared<Filter>();
  std::vector<OwnFile> own_files{};
  EventSet events = kAdded;
  bool directories = false;  ///< Report sub-directories that appear and move.
  bool new_only = false;
  bool scan_only = false;
  bool use_leases = true;
  bool keeps_state = false;  ///< Additions that are not reported must still be passed on.
  Duration settle{};
  Duration sync_interval = 10s;
  PollMode poll = PollMode::Auto;
  Duration poll_interval = 2s;
  bool sort_by_nanoseconds = false;

  bool may_probe(const FileSystem& file_system) const {
    return use_leases && file_system.leases_see_writers();
  }
  bool uses_inotify() const { return !scan_only && poll != PollMode::Always; }
  /// Listings give the ctime of each file that --settle may find too young.
  std::optional<WallTime> young_since(WallTime now) const {
    constexpr Duration kCoarsest =
        FileSystem{.mtimes = FileSystem::Mtimes::TwoSeconds}.mtime_step();
    return settle > 0s ? std::optional(now - settle - kCoarsest) : std::nullopt;
  }
  /// With no watch to tell that a PATH has appeared, it is looked for as often as files are.
  Duration time_between_syncs() const {
    return poll == PollMode::Always ? std::min(sync_interval, poll_interval) : sync_interval;
  }
  /// A single scan should not take long, whatever the poll interval.
  Duration time_between_looks() const {
    return scan_only ? std::min<Duration>(poll_interval, 1s) : poll_interval;
  }
};

}  // namespace dirwatch
