#include "watch/apply/scanner.h"

#include <algorithm>
#include <utility>

namespace dirwatch {

void Scanner::start_scan(std::vector<CrawlTarget> targets) {
  const WatchOptions& options = core_.options;
  ++crawls_;
  files_listed_ = 0;
  const bool takes_leases = options.use_leases && options.poll != PollMode::Always &&
                            options.events.has(EventKind::Existing);
  scan_.emplace(
      core_.kernel, std::move(targets),
      Crawl::Plan{.list_directories = options.directories,
                  .follows_links = options.follows_links,
                  .is_last_look = options.scan_only,
                  .watch_local = options.uses_inotify(),
                  .watch_remote = options.uses_inotify() && options.poll == PollMode::Never,
                  .takes_files = options.takes_files,
                  .longest_wait = options.longest_wait(),
                  .lease_age = takes_leases ? std::optional(options.local_wait()) : std::nullopt,
                  .keeps_status = options.keeps_status,
                  .stays_on_mount = options.stays_on_mount});
}

bool Scanner::continue_scan() {
  const bool finished = scan_.value().finished();
  for (Listing& listing : core_.queue.look([&] { return scan_.value().take(); })) {
    files_listed_ += listing.files.size();
    reconciler_.apply(std::move(listing), Reconciler::CrawlKind::Scan, crawls_);
  }
  if (finished) scan_.reset();
  return finished;
}

void Scanner::poll() {
  sys::ensure(!scanning() && !reconciler_.has_findings(), "a poll waits for scans and findings");
  if (poll_) {
    if (!poll_->finished()) return;
    std::vector<Listing> listings = core_.queue.look([&] { return poll_->take(); });
    // Parents first: one may remove a directory that has a listing here.
    std::ranges::sort(listings, {}, &Listing::prefix);
    for (Listing& listing : listings) {
      reconciler_.apply(std::move(listing), Reconciler::CrawlKind::Poll, poll_number_);
    }
    restart_polls();
    poll_applied_ = true;
    return;
  }
  if (std::exchange(poll_applied_, false)) {
    polled_up_to_ = poll_started_;
    if (pending_.holds().delays_scan()) pending_.note_all(sighting::PollEnded{poll_started_});
  }
  if (!wants_polls()) {
    next_poll_.reset();
    return;
  }
  if (!next_poll_) next_poll_ = core_.now + core_.options.time_between_looks();
  if (core_.now < *next_poll_) return;
  poll_number_ = ++crawls_;
  poll_started_ = core_.now;
  const WatchOptions& options = core_.options;
  poll_.emplace(core_.kernel,
                core_.polls.next_targets(std::exchange(polls_everything_, false), core_.failed),
                Crawl::Plan{.descend = false,
                            .list_directories = options.directories,
                            .follows_links = options.follows_links,
                            .is_last_look = options.scan_only,
                            .use_leases = options.use_leases,
                            .takes_files = options.takes_files,
                            .longest_wait = options.longest_wait(),
                            .keeps_status = options.keeps_status});
}

bool Scanner::wants_polls() const {
  return !core_.polls.empty() && (!core_.options.scan_only || pending_.holds().delays_scan());
}

Instant Scanner::next_poll() const {
  if (poll_) return kNever;
  return poll_applied_ ? core_.now : wants_polls() ? next_poll_.value_or(core_.now) : kNever;
}

void Scanner::restart_polls(std::optional<Instant> due) {
  poll_.reset();
  next_poll_ = due;
  polls_everything_ = due.has_value();
}

}  // namespace dirwatch
