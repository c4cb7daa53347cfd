#pragma once

#include "watch/tree/core.h"

namespace dirwatch {

/// Turns the writes to a file into at most one MODIFY a second, for -e modify.
///
/// Most files are finished a moment after their first write, and their arrival says all that there
/// is to say. So a write waits for that moment. One that comes too soon after the last MODIFY is
/// not dropped but waits too, so that the last write before a pause is always told of.
class Writes {
 public:
  explicit Writes(Core& core) : core_(core) {}

  void note(const Directory& directory, std::string_view name);
  bool is_told_by_arrival(const FileRef& file) const;
  /// Reports the next few that are due.
  void report_due();
  /// For a file that a single scan leaves to its writer. With a state, it differs from that, and
  /// a log that is never closed would otherwise be in no report.
  void report_open(const FileRef& file);
  Instant next_report() const { return due_.empty() ? kNever : due_.begin()->first; }
  /// Whether a write is still to be reported that came no later than `time`.
  bool has_unreported(Instant time) const;

 private:
  /// For each path, when its first unreported write came; never, if it has none.
  using Files = std::map<std::string, Instant>;

  void report(const FileRef& file);

  Core& core_;
  Files files_;
  std::multimap<Instant, Files::iterator> due_;
};

}  // namespace dirwatch
