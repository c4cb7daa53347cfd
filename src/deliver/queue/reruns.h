#pragma once

#include "deliver/queue/queue.h"
#include "deliver/queue/recent.h"

namespace dirwatch::deliver {

/// Tells which files changed during their command, and warns of one that always does: then the
/// command may be setting itself off.
class Reruns {
 public:
  /// From so many runs in a row it looks like a loop.
  static constexpr uint64_t kLoop = 3;

  /// A run has ended at `time`, after `reruns` others in a row, and the file is still in place.
  void note_end(const std::string& path, uint64_t reruns, WallTime time, Duration took,
                Instant now) {
    ended_.put(path, {reruns, time - took, time}, now);
  }
  /// If the lane's first change happened during its last run, counts that in its progress.
  void recognise(Lane& lane, Instant now);
  /// Counts a run that is to follow.
  void count(const Change& change, Progress& progress, uint64_t earlier, std::string_view why);

 private:
  struct End {
    uint64_t reruns;
    WallTime began;
    WallTime time;
  };

  Recent<End> ended_{3s};
  bool has_warned_ = false;
};

}  // namespace dirwatch::deliver
