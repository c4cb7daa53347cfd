#pragma once

#include <string_view>

#include "model/stamp.h"

namespace dirwatch {

constexpr std::string_view kYoungerThanMinAge = "is younger than --min-age";

/// Selects files by size and age. A ctime at the epoch is not known, and rules nothing out.
struct StatFilter {
  uint64_t min_size = 0;
  std::optional<Duration> max_age{};  ///< By mtime.
  std::optional<Duration> min_age{};  ///< This and the next go by ctime.
  std::optional<WallTime> newer{};

  /// Why a file that is found at that time is not selected, unless it changes; empty if it is.
  std::string_view why_unwanted(const Stamp& stamp, WallTime ctime, WallTime found_at,
                                bool was_seen_written = false) const {
    if (is_too_small(stamp)) return "is smaller than --min-size";
    if (max_age && stamp.known() && stamp.mtime < found_at - *max_age) {
      return "is older than --max-age";
    }
    if (!is_too_early(ctime, was_seen_written)) return "";
    return ctime == newer ? "has the very same time as the file of --newer, and so is not newer"
                          : "is older than the file of --newer";
  }

  bool is_too_small(const Stamp& stamp) const {
    return static_cast<uint64_t>(stamp.size_or_zero()) < min_size;
  }
  /// File times advance in ticks, so two equal ones do not tell which file came first. Such a file
  /// is newer only if this run has seen it written.
  bool is_too_early(WallTime ctime, bool was_seen_written = false) const {
    return newer && ctime != WallTime{} && (was_seen_written ? ctime < *newer : ctime <= *newer);
  }
  /// How much longer a file must stay as it is to be selected.
  Duration youth(WallTime ctime, WallTime now) const {
    constexpr Duration kFurthest = std::chrono::years(100);
    if (!min_age || ctime <= now - *min_age) return 0s;
    return std::min(ctime, now + kFurthest) - now + *min_age;
  }
};

}  // namespace dirwatch
