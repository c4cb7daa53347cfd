#pragma once

#include "watch/apply/reconciler.h"
#include "watch/disk/crawl.h"

namespace dirwatch {

/// Runs the two kinds of crawl and feeds their listings to the reconciler: scans, which descend and
/// add watches, and polls, which list each polled directory by itself.
class Scanner {
 public:
  Scanner(Core& core, PendingFiles& pending, Reconciler& reconciler)
      : core_(core), pending_(pending), reconciler_(reconciler) {}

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
  /// Has the next poll look at every file, if it starts at this time or later.
  void poll_whole_from(Instant time) { whole_from_ = std::min(whole_from_, time); }
  /// The polled directories have been seen as they were at this time, or later.
  Instant polled_up_to() const { return core_.polls.empty() ? core_.now : polled_up_to_; }

 private:
  bool wants_polls() const;

  Core& core_;
  PendingFiles& pending_;
  Reconciler& reconciler_;

  uint32_t crawls_ = 0;  ///< Numbers them, so that a poll can tell if a scan has overtaken it.
  std::optional<Crawl> scan_;
  size_t files_listed_ = 0;

  std::optional<Crawl> poll_;
  uint32_t poll_number_ = 0;
  Instant poll_started_;
  Instant polled_up_to_;
  Instant whole_from_ = kNever;
  bool poll_applied_ = false;
  std::optional<Instant> next_poll_;  ///< Empty until the last findings are reported.
};

}  // namespace dirwatch
