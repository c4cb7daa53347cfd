#pragma once

#include "watch/finisher.h"
#include "watch/reconciler.h"

namespace dirwatch {

/// Runs the two kinds of crawl and feeds their listings to the reconciler: scans, which descend and
/// add watches, and polls, which list each polled directory by itself.
class Scanner {
 public:
  Scanner(Workspace& work, Finisher& finisher, Reconciler& reconciler)
      : work_(work), finisher_(finisher), reconciler_(reconciler) {}

  /// Starts on the directories in `to_scan`. No event may be handled until the scan is over.
  void start_scan();
  bool scanning() const { return scan_.has_value(); }
  /// Applies the listings that are ready, and returns whether the scan is over.
  bool continue_scan();
  size_t files_listed() const { return files_listed_; }

  /// Starts a poll if one is due, or applies one that is over. There must be no findings.
  void poll();
  Instant next_poll() const;
  /// Makes the next poll due at once, or a whole interval after the findings are reported.
  void poll_now();
  void postpone_poll();
  /// The polled directories have been seen as they were at this time, or later.
  Instant polled_up_to() const { return work_.to_poll.empty() ? work_.now : polled_up_to_; }

 private:
  Workspace& work_;
  Finisher& finisher_;
  Reconciler& reconciler_;

  std::optional<Crawl> scan_;
  uint32_t scan_number_ = 0;
  size_t files_listed_ = 0;

  std::optional<Crawl> poll_;
  uint32_t poll_number_ = 0;
  Instant poll_started_;
  Instant polled_up_to_;
  bool poll_applied_ = false;
  std::optional<Instant> next_poll_;  ///< Empty until the last findings are reported.
};

}  // namespace dirwatch
