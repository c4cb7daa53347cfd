#include "watch/scanner.h"

#include <algorithm>

namespace dirwatch {

void Scanner::start_scan() {
  // A directory that left and is back gets a new watch, so its events from elsewhere find no user.
  work_.bindings.sweep();
  std::vector<CrawlTarget> targets;
  for (const auto& [directory, arrival] : work_.to_scan) {
    Directory* above = directory->parent;
    while (above != nullptr && !work_.to_scan.contains(above)) above = above->parent;
    if (above == nullptr) targets.push_back(directory->root.target(*directory, arrival));
  }
  work_.to_scan.clear();
  std::ranges::sort(targets, {}, [](const CrawlTarget& it) { return std::tie(it.root, it.path); });
  const WatchOptions& options = work_.options;
  scan_number_ = reconciler_.next_scan();
  files_listed_ = 0;
  scan_.emplace(
      work_.kernel, std::move(targets),
      Crawl::Plan{.list_directories = options.directories,
                  .watch_local = options.uses_inotify(),
                  .watch_remote = options.uses_inotify() && options.poll == PollMode::Never});
}

bool Scanner::continue_scan() {
  const bool finished = scan_.value().finished();
  std::vector<Listing> listings = scan_.value().take();
  if (!listings.empty()) work_.inbox.pull();
  for (Listing& listing : listings) {
    files_listed_ += listing.files.size();
    reconciler_.apply(std::move(listing), Reconciler::Source::Scan, scan_number_);
  }
  if (!finished) return false;
  scan_.reset();
  for (auto& [id, root] : work_.roots) {
    root.mode = ScanMode::Report;
    root.in_view = root.found();
  }
  return true;
}

void Scanner::poll() {
  if (poll_) {
    if (!poll_->finished()) return;
    std::vector<Listing> listings = poll_->take();
    // Parents first: one may remove a directory that has a listing here.
    std::ranges::sort(listings, {}, &Listing::prefix);
    work_.inbox.pull();
    for (Listing& listing : listings) {
      reconciler_.apply(std::move(listing), Reconciler::Source::Poll, poll_number_);
    }
    postpone_poll();
    poll_applied_ = true;
    return;
  }
  if (std::exchange(poll_applied_, false)) {
    polled_up_to_ = poll_started_;
    finisher_.on_poll();
  }
  if (work_.to_poll.empty() || (work_.options.scan_only && !finisher_.has_doubts())) {
    next_poll_.reset();
    return;
  }
  if (!next_poll_) next_poll_ = work_.now + work_.options.time_between_looks();
  if (work_.now < *next_poll_) return;

  std::vector<CrawlTarget> targets;
  targets.reserve(work_.to_poll.size());
  for (const Directory* directory : work_.to_poll) {
    targets.push_back(directory->root.target(*directory, EventKind::Existing));
  }
  std::ranges::sort(targets, {}, &CrawlTarget::path);
  poll_number_ = reconciler_.next_scan();
  poll_started_ = work_.now;
  poll_.emplace(work_.kernel, std::move(targets),
                Crawl::Plan{.descend = false, .list_directories = work_.options.directories});
}

Instant Scanner::next_poll() const {
  if (poll_) return kNever;
  const bool wanted =
      !work_.to_poll.empty() && (!work_.options.scan_only || finisher_.has_doubts());
  return poll_applied_ ? work_.now : wanted ? next_poll_.value_or(work_.now) : kNever;
}

void Scanner::poll_now() {
  poll_.reset();
  next_poll_ = work_.now;
}

void Scanner::postpone_poll() {
  poll_.reset();
  next_poll_.reset();
}

}  // namespace dirwatch
