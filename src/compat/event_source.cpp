#include "compat/event_source.h"

#include <algorithm>
#include <thread>
#include <utility>
#include <vector>

#include "compat/targets.h"
#include "sys/error.h"
#include "sys/mount.h"

namespace dirwatch::compat {
namespace {

constexpr uint32_t kNeededForRecursion = IN_CREATE | IN_MOVE | IN_MOVE_SELF;

[[noreturn]] void throw_unwatchable(const std::string& path, int error) {
  if (error != ENOSPC) {
    throw sys::Error("Couldn't watch {}: {}", sys::printable(path), sys::describe(error));
  }
  throw sys::Error(
      "Failed to watch {}; upper limit on inotify watches reached!\n"
      "Please increase the amount of inotify watches allowed per user via "
      "`/proc/sys/fs/inotify/max_user_watches'.",
      sys::printable(path));
}

}  // namespace

EventSource::EventSource(const Options& options, std::set<std::string> excluded,
                         const PathFilter& filter, const Messages& messages)
    : options_(options),
      filter_(filter),
      messages_(messages),
      tree_(options.events | (options.recursive ? kNeededForRecursion : 0)),
      crawler_(tree_, own_reads_, messages, std::move(excluded)),
      unclosed_(tree_, own_reads_),
      unheard_(tree_) {}

void EventSource::watch(const std::string& path) {
  if (const int error = try_watch(path)) throw_unwatchable(path, error);
}

int EventSource::try_watch(const std::string& path) {
  // inotifywait takes a symlink to a directory for a directory only with -r, and then despite -P.
  const sys::FileInfo info =
      sys::stat_path(path, options_.recursive ? sys::Follow::Yes : sys::Follow::No);
  if (info.error != 0) return info.error;
  const bool is_directory = info.type == sys::FileType::Directory;
  const Place root{kNoParent, is_directory ? with_slash(path) : path};
  const int wd = tree_.acquire(root.name, options_.no_dereference ? IN_DONT_FOLLOW : 0);
  if (wd < 0) return -wd;
  tree_.insert(wd, {.place = root, .is_initial = true});
  // A link that leads nowhere has no mount to ask about.
  if (!has_warned_of_mount_ && sys::is_remote(path) &&
      sys::stat_path(path, sys::Follow::Yes).error == 0) {
    has_warned_of_mount_ = true;
    messages_.status(
        sys::formatted("Warning: inotify cannot see every change on the mount at {}; dirwatch's "
                       "own mode polls it.",
                       sys::printable(path)));
  }

  if (options_.recursive && is_directory) crawler_.request(root, Crawler::Cause::Start);
  std::vector<Listing> listings;
  while (crawler_.is_busy()) {
    if (const int error = crawler_.advance(listings)) return error;
    KernelEvents events;
    tree_.read(events);
    // A root's listing can be heard by any other watch, so none is believed yet.
    own_reads_ = {};
    std::erase_if(events, is_listing_event);
    unhandled_.insert(unhandled_.end(), events.begin(), events.end());
  }
  return 0;
}

void EventSource::pace() const {
  if (pacer_.resume_at() != kNever && !crawler_.is_busy())
    std::this_thread::sleep_until(std::min(pacer_.resume_at(), unclosed_.next_look()));
}

void EventSource::prepare(sys::Poller& poller) const {
  poller.add(tree_.fd(), POLLIN);
  poller.wake_at(unclosed_.next_look());
  if (crawler_.is_busy() || !unhandled_.empty()) poller.wake_now();
}

void EventSource::collect(Instant now, Receiver receiver) {
  receiver_ = std::move(receiver);
  // Look at the disk first: whatever changed under those looks is then among the events.
  std::vector<Listing> listings;
  crawler_.advance(listings);
  unclosed_.look(now);
  tree_.read(unhandled_);
  own_reads_.remove_from(unhandled_);
  pacer_.note(now, unhandled_.size(), !unhandled_.empty() && unhandled_.back().mask == IN_MODIFY);
  rewind_listings(listings, unhandled_);
  unheard_.restore(listings, unhandled_);

  for (const Listing& listing : listings) announce(listing, now);
  for (const sys::InotifyEvent& event : unhandled_) handle(event);
  unhandled_.clear();
  for (const Place& file : unclosed_.take_finished()) {
    report({file.parent, IN_CLOSE_WRITE, 0, file.name});
  }
  crawler_.review(std::exchange(directories_moved_, false));
  if (!crawler_.is_busy()) unheard_.clear();
}

void EventSource::announce(const Listing& listing, Instant now) {
  // inotifywait -m prints its own listing of a new directory, as the parent hears it.
  if (listing.was_announced && options_.monitor) {
    const Place& place = tree_.find(listing.wd)->place;
    for (const uint32_t bit : kListingEvents) {
      if ((options_.events & bit) != 0) report({place.parent, bit | IN_ISDIR, 0, place.name});
    }
  }
  const std::string path = tree_.path(listing.wd);
  const bool wants_closes = (options_.events & IN_CLOSE_WRITE) != 0;
  for (const auto& [name, type] : listing.entries) {
    const uint32_t kind = type == sys::FileType::Directory ? IN_ISDIR : 0;
    report({listing.wd, IN_CREATE | kind, 0, name});
    if (wants_closes && type == sys::FileType::File && filter_.passes(path, name)) {
      unclosed_.add({listing.wd, name}, now);
    }
  }
}

void EventSource::handle(const sys::InotifyEvent& event) {
  moves_.note(event);
  if (crawler_.is_busy()) unheard_.note(event);
  if (event.mask == IN_Q_OVERFLOW) return recover_from_overflow();
  const Watch* watch = tree_.find(event.wd);
  if (watch == nullptr) return;

  if (unclosed_.note(event)) report({event.wd, IN_CLOSE_WRITE, 0, event.name});
  if (options_.recursive) request_directory(event);

  const auto move = (event.mask & IN_MOVE_SELF) != 0 ? moves_.take(watch->place) : std::nullopt;
  const bool has_stayed = move && move->to && tree_.find(move->to->parent) != nullptr;
  if (has_stayed) tree_.move(event.wd, *move->to);
  report(event);
  if (move && !has_stayed) tree_.remove(event.wd);
  if (event.mask == IN_IGNORED) tree_.forget(event.wd);
  if ((event.mask & IN_MOVE_SELF) != 0) directories_moved_ = true;
}

void EventSource::request_directory(const sys::InotifyEvent& event) {
  if ((event.mask & IN_ISDIR) == 0 || event.name.empty()) return;
  if ((event.mask & IN_CREATE) != 0) {
    crawler_.request({event.wd, event.name}, Crawler::Cause::Creation);
  } else if ((event.mask & IN_MOVED_TO) != 0) {
    crawler_.request({event.wd, event.name}, Crawler::Cause::Arrival);
  } else if ((event.mask & IN_ATTRIB) != 0) {
    crawler_.request({event.wd, event.name}, Crawler::Cause::Retry);
  }
}

void EventSource::recover_from_overflow() {
  messages_.problem(
      "Event queue overflowed: some events were lost.  "
      "To avoid this, raise /proc/sys/fs/inotify/max_queued_events.");
  if ((options_.events & IN_Q_OVERFLOW) != 0) receiver_({"", "", IN_Q_OVERFLOW});
  if (options_.recursive) crawler_.repair();
  directories_moved_ = true;
}

void EventSource::report(const sys::InotifyEvent& event) {
  const Watch* watch = tree_.find(event.wd);
  if (watch == nullptr) return;
  const bool ends_initial_watch =
      watch->is_initial && (event.mask & (IN_IGNORED | IN_UNMOUNT)) != 0;
  if ((event.mask & options_.events) == 0 && !ends_initial_watch) return;
  tree_.write_path(event.wd, watched_);
  if (filter_.passes(watched_, event.name))
    receiver_({watched_, event.name, event.mask, event.cookie});
}

}  // namespace dirwatch::compat
