#include "watch/apply/scanner.h"

namespace dirwatch {

void Scanner::start_scan(std::vector<CrawlTarget> targets) {
  ++crawls_;
  files_listed_ = 0;
  scan_.emplace(CrawlPlan{core_.kernel, core_.options}, std::move(targets));
}

bool Scanner::continue_scan() {
  const bool finished = scan_.value().finished();
  for (Listing& listing : core_.queue.look([&] { return scan_.value().take(); })) {
    files_listed_ += listing.files.size();
    reconciler_.apply(std::move(listing), crawls_);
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
    for (Listing& listing : listings) reconciler_.apply(std::move(listing), poll_number_);
    restart_polls();
    poll_applied_ = true;
    return;
  }
  if (std::exchange(poll_applied_, false)) {
    polled_up_to_ = poll_started_;
    if (core_.holds.delays_scan()) pending_.note_all(sighting::PollEnded{poll_started_});
  }
  if (!wants_polls()) {
    next_poll_.reset();
    return;
  }
  if (!next_poll_) next_poll_ = core_.now + core_.options.time_between_looks();
  if (core_.now < *next_poll_) return;
  poll_number_ = ++crawls_;
  poll_started_ = core_.now;
  poll_.emplace(CrawlPlan{core_.kernel, core_.options, false},
                core_.polls.next_targets(core_.now >= whole_from_, core_.tree));
}

bool Scanner::wants_polls() const {
  return !core_.polls.empty() && (!core_.options.scan_only || core_.holds.delays_scan());
}

Instant Scanner::next_poll() const {
  if (poll_) return kNever;
  return poll_applied_ ? core_.now : wants_polls() ? next_poll_.value_or(core_.now) : kNever;
}

void Scanner::restart_polls(std::optional<Instant> due) {
  poll_.reset();
  next_poll_ = due;
  whole_from_ = due.value_or(kNever);
  // Whoever asks for a poll must not be answered by one that has begun in the same instant.
  if (due) poll_started_ = polled_up_to_ = {};
}

}  // namespace dirwatch
