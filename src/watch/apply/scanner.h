#pragma once

#include "watch/apply/reconciler.h"
#include "watch/disk/crawl.h"

namespace dirwatch {

/// Runs the two kinds of crawl and feeds their listings to the reconciler: scans, which descend and
/// add watches, and polls, which list each polled directory by itself.
class Scanner {
 public:
  Scanner(const WatchContext& context, EventQueue& queue, PendingFiles& pending,
          const FailedFiles& failed, PollSchedule& schedule, Reconciler& reconciler)
      : context_(context),
        queue_(queue),
        pending_(pending),
        failed_(failed),
        schedule_(schedule),
        reconciler_(reconciler) {}

  void start_scan(std::vector<CrawlTarget> targets);
  bool scanning() const { return scan_.has_value(); }
  /// Applies the listings that are ready, and returns whether the scan is over.
  bool continue_scan();
  size_t files_listed() const { return files_listed_; }

  /// Starts a poll if one is due, or applies one that is over.
  void poll();
  Instant next_poll() const;
  /// Drops a running poll. The next looks at every file at `due`, or is a routine one that comes an
  /// interval after the findings are reported.
  void restart_polls(std::optional<Instant> due = {});
  /// The polled directories have been seen as they were at this time, or later.
  Instant polled_up_to() const { return schedule_.empty() ? context_.now : polled_up_to_; }

 private:
  bool wants_polls() const;

  const WatchContext& context_;
  EventQueue& queue_;
  PendingFiles& pending_;
  const FailedFiles& failed_;
  PollSchedule& schedule_;
  Reconciler& reconciler_;

  uint32_t crawls_ = 0;  ///< Numbers them, so that a poll can tell if a scan has overtaken it.
  std::optional<Crawl> scan_;
  size_t files_listed_ = 0;

  std::optional<Crawl> poll_;
  uint32_t poll_number_ = 0;
  Instant poll_started_;
  Instant polled_up_to_;
  bool polls_everything_ = false;
  bool poll_applied_ = false;
  std::optional<Instant> next_poll_;  ///< Empty until the last findings are reported.
};

}  // namespace dirwatch
