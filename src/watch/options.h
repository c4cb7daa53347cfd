#pragma once

#include "model/finished.h"
#include "model/scope.h"
#include "model/stat_filter.h"

namespace dirwatch {

enum class PollMode : uint8_t { Auto, Always, Never };

enum class Until : uint8_t { Ready, Exists, Gone, Empty, Listening, Line };

struct WatchOptions {
  std::shared_ptr<const Filter> filter = std::make_shared<Filter>();
  std::vector<OwnFile> own_files{};
  EventSet events = kAdded;
  bool directories = false;  ///< Report sub-directories that appear and move.
  bool follows_links = false;
  bool stays_on_mount = false;  ///< A mount below a PATH is not entered.
  bool new_only = false;
  bool scan_only = false;
  bool use_leases = true;
  bool keeps_state = false;          ///< Additions that are not reported must still be passed on.
  std::optional<Duration> settle{};  ///< Empty for the default waits.
  bool takes_files = false;          ///< Files are moved or deleted once they are reported.
  Duration final_guess{};            ///< See FinishPolicy.
  bool has_companions = false;       ///< Delivery makes each file wait for those of --with.
  Duration sync_interval = 10s;
  PollMode poll = PollMode::Auto;
  Duration poll_interval = 2s;
  bool sort_by_nanoseconds = false;
  std::optional<Until> until{};
  std::optional<Pattern> line{};            ///< For Until::Line.
  std::vector<std::string> unless_files{};  ///< The wait is given up as soon as one of them exists.
  std::vector<Pattern> unless_lines{};      ///< And at a line that matches one of these.
  bool skips_old_lines = false;
  bool compare_mtime = false;  ///< A known file has changed only if its size or mtime has.
  StatFilter stat_filter{};
  bool compares_ctime = false;  ///< A new ctime alone makes a file worth comparing again.
  bool tracks_renames = false;  ///< Without it, a renamed file is one removed and one new.
  bool pairs_renames = false;   ///< A removal that is half of a rename is marked so, for -l.
  bool keeps_status = false;    ///< Each file's ctime, mode and owner are needed.
  /// Each look at a file is reported at once, whatever its writer does. So the tree always has the
  /// size that was last reported.
  bool takes_unfinished = false;

  bool may_probe(const FileSystem& file_system) const {
    return use_leases && file_system.leases_see_writers();
  }
  bool looks_at_files() const {
    return until != Until::Exists && until != Until::Gone && until != Until::Listening;
  }
  /// Whether it decides if a file is reported that an earlier one has had its name.
  bool selects_by_novelty() const { return new_only || events.goes_by_novelty(); }
  bool uses_inotify() const { return !scan_only && poll != PollMode::Always; }
  /// How long after its ctime a file may still have to wait.
  Duration longest_wait() const {
    constexpr Duration kCoarsest =
        FileSystem{.mtimes = FileSystem::Mtimes::TwoSeconds}.mtime_step();
    return std::max(settle.value_or(0s), kLongWait) + kCoarsest;
  }
  /// How long a file on a local disk may be held once it is quiet.
  Duration local_wait() const { return settle.value_or(takes_files ? kLongWait : 0s); }
  FinishPolicy finish_policy() const {
    return {settle, time_between_looks(), takes_files, 0s, final_guess, takes_unfinished};
  }
  /// With no watch to tell that a PATH has appeared, it is looked for as often as files are. So
  /// is one that --until waits for, since it may be on a mount where inotify is blind.
  Duration time_between_syncs() const {
    return poll == PollMode::Always || until ? std::min(sync_interval, poll_interval)
                                             : sync_interval;
  }
  /// A single scan should not take long, whatever the poll interval.
  Duration time_between_looks() const {
    return scan_only ? std::min<Duration>(poll_interval, 1s) : poll_interval;
  }
};

}  // namespace dirwatch
