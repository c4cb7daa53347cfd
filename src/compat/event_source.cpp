#include "compat/event_source.h"

#include <algorithm>
#include <thread>

#include "sys/error.h"
#include "sys/mount.h"
#include "sys/path.h"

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

EventSource::EventSource(const Options& options)
    : options_(options), tree_(options.events | (options.recursive ? kNeededForRecursion : 0)) {}

void EventSource::watch(const std::string& path) {
  // inotifywait takes a symlink to a directory for a directory only with -r, and then despite -P.
  const sys::Follow follow = options_.recursive ? sys::Follow::Yes : sys::Follow::No;
  const sys::FileInfo info = sys::stat_path(path, follow);
  if (info.error != 0) throw_unwatchable(path, info.error);
  const bool is_directory = info.type == sys::FileType::Directory;
  const Place root{kNoParent, is_directory ? sys::join(path, "") : path};
  const int wd = tree_.acquire(root.name, options_.no_dereference ? IN_DONT_FOLLOW : 0);
  if (wd < 0) throw_unwatchable(path, -wd);
  tree_.insert(wd, {.place = root, .is_initial = true});
  // A link that leads nowhere has no mount to ask about.
  if (!has_warned_of_mount_ && sys::mount_of(path).is_remote() &&
      sys::stat_path(path, sys::Follow::Yes).error == 0) {
    has_warned_of_mount_ = true;
    options_.messages.status("Warning: inotify cannot see every change on the mount at " +
                             sys::printable(path) + "; dirwatch's own mode polls it.");
  }

  if (options_.recursive && is_directory) crawler_.request(root, Crawler::Cause::Start);
  for (Listings none; crawler_.is_busy();) {
    if (const int error = crawler_.advance(none)) throw_unwatchable(path, error);
    KernelEvents events;
    tree_.read(events);
    // A root's listing can be heard by any other watch, so none is believed yet.
    for (const sys::InotifyEvent& event : events) {
      if ((event.mask & IN_ISDIR) == 0 || (event.mask & kReads) == 0) unhandled_.push_back(event);
    }
  }
}

/// During a storm it first sleeps for a moment, so that the events are read in batches.
void EventSource::wait(sys::Poller& poller) const {
  if (crawler_.is_busy() || !unhandled_.empty()) {
    poller.wake_now();
  } else if (pacer_.resume_at() != kNever) {
    std::this_thread::sleep_until(std::min(pacer_.resume_at(), unclosed_.next_look()));
  }
  poller.add(tree_.fd(), POLLIN);
  poller.wake_at(unclosed_.next_look());
  poller.wait();
}

void EventSource::collect(Instant now, Receiver receiver) {
  receiver_ = std::move(receiver);
  // Look at the disk first: whatever changed under those looks is then among the events.
  Listings listings;
  crawler_.advance(listings);
  const std::vector<Place> finished = unclosed_.look(now);
  tree_.read(unhandled_);
  pacer_.note(now, unhandled_.size(), !unhandled_.empty() && unhandled_.back().mask == IN_MODIFY);
  unheard_.restore(listings, unhandled_);

  for (const auto& [wd, listing] : listings) announce(wd, listing, now);
  for (const sys::InotifyEvent& event : unhandled_) handle(event);
  unhandled_.clear();
  for (const Place& file : finished) {
    if (unclosed_.take(file)) report({file.parent, IN_CLOSE_WRITE, 0, file.name});
  }
  crawler_.review();
  if (!crawler_.is_busy()) unheard_.clear();
}

void EventSource::announce(int wd, const Listing& listing, Instant now) {
  // inotifywait -m prints its own listing of a new directory, as the parent hears it.
  if (listing.was_announced && options_.monitor) {
    const Place& place = tree_.find(wd)->place;
    for (const uint32_t bit : {IN_OPEN, IN_ACCESS, IN_CLOSE_NOWRITE}) {
      if ((options_.events & bit) != 0) report({place.parent, bit | IN_ISDIR, 0, place.name});
    }
  }
  const std::string path = tree_.path(wd);
  const bool wants_closes = (options_.events & IN_CLOSE_WRITE) != 0;
  for (const auto& [name, type] : listing.entries) {
    const uint32_t kind = type == sys::FileType::Directory ? IN_ISDIR : 0;
    report({wd, IN_CREATE | kind, 0, name});
    if (wants_closes && type == sys::FileType::File && options_.filter.passes(path, name)) {
      unclosed_.add({wd, name}, now);
    }
  }
}

void EventSource::handle(const sys::InotifyEvent& event) {
  if (crawler_.is_busy()) unheard_.note(event);
  if (event.mask == IN_Q_OVERFLOW) {
    options_.messages.problem(
        "Event queue overflowed: some events were lost.  "
        "To avoid this, raise /proc/sys/fs/inotify/max_queued_events.");
    if ((options_.events & IN_Q_OVERFLOW) != 0) receiver_("", event);
    if (options_.recursive) crawler_.repair();
  }
  if (tree_.find(event.wd) == nullptr) return;

  if (unclosed_.note(event)) report({event.wd, IN_CLOSE_WRITE, 0, event.name});
  if (options_.recursive) crawler_.note(event);
  const bool has_stayed = tree_.follow_moves(event);
  report(event);
  if (!has_stayed) tree_.remove(event.wd);
  if (event.mask == IN_IGNORED) tree_.forget(event.wd);
}

void EventSource::report(const sys::InotifyEvent& event) {
  const Watch* watch = tree_.find(event.wd);
  if (watch == nullptr) return;
  const bool ends_initial_watch =
      watch->is_initial && (event.mask & (IN_IGNORED | IN_UNMOUNT)) != 0;
  if ((event.mask & options_.events) == 0 && !ends_initial_watch) return;
  watched_ = tree_.path(event.wd, std::move(watched_));
  if (options_.filter.passes(watched_, event.name)) receiver_(watched_, event);
}

}  // namespace dirwatch::compat
