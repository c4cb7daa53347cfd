#include "watch/disk/authors.h"

#include <fcntl.h>

#include <algorithm>
#include <utility>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "sys/error.h"
#include "sys/log.h"

namespace dirwatch {
namespace {

// A name has a note for each of these three, so that a removal does not hide who wrote the file.
constexpr uint64_t kArrivals = FAN_CREATE | FAN_MODIFY | FAN_CLOSE_WRITE | FAN_MOVED_TO;
constexpr uint64_t kDepartures = FAN_DELETE | FAN_MOVED_FROM;
constexpr uint64_t kChmods = FAN_ATTRIB;

constexpr uint64_t kWrites = kArrivals & ~uint64_t{FAN_MOVED_TO};
constexpr uint64_t kOtherFile = FAN_CREATE | FAN_MOVED_TO | kDepartures;

/// While known processes make so many events within one pause, they are read only after each.
constexpr Duration kStormPause = 2ms;
constexpr size_t kStormEvents = 24;

uint64_t digest(std::string_view bytes, uint64_t seed = 0) {
  return XXH3_64bits_withSeed(bytes.data(), bytes.size(), seed);
}

/// The events that may lie behind a change. One that a scan has found may have been renamed in.
uint64_t causes_of(EventKind kind) {
  switch (kind) {
    case EventKind::Existing: return kArrivals;
    case EventKind::CloseWrite:
    case EventKind::Modify: return kWrites;
    case EventKind::MovedTo: return FAN_MOVED_TO;
    case EventKind::Attrib: return kChmods;
    default: return kDepartures;
  }
}

/// The directory in /proc has the process's uid even if that is a zombie; its files do not.
Author look_up(pid_t pid) {
  static const bool has_own_pids = sys::read_link("/proc/self") == std::to_string(::getpid());
  const sys::Fd process = sys::open_file(sys::formatted("/proc/{}", pid), O_PATH);
  const sys::FileInfo info = sys::stat_fd(process.get());
  std::string name = sys::read_all(sys::open_at(process, "comm", O_RDONLY)).text;
  if (!has_own_pids || !name.ends_with('\n')) return {pid};
  name.pop_back();
  return {pid, std::move(name), info.access().owner};
}

}  // namespace

uint64_t Authors::cover(const std::string& directory) {
  const auto id = fanotify_.mark(directory, kArrivals | kDepartures | kChmods | FAN_ONDIR);
  if (id) return digest(*id);
  const int error = errno;
  if (warns_ && !sys::is_absent(error) &&
      unmarked_devices_.insert(sys::stat_path(directory, sys::Follow::Yes).device).second) {
    sys::log("--who can name no process on the mount of {}: {}", directory, sys::describe(error));
  }
  return 0;
}

std::shared_ptr<const Author> Authors::take(uint64_t directory, std::string_view name,
                                            EventKind kind) {
  read();
  const uint64_t causes = causes_of(kind);
  const uint64_t key = digest(name, directory + ((causes & kArrivals) != 0 ? kArrivals : causes));
  Note& note = notes_[static_cast<size_t>(key % notes_.size())];
  if (note.key != key || (note.mask & causes) == 0) return nullptr;
  // The kernel may have merged the close into an earlier event of another process.
  if (kind == EventKind::CloseWrite) note.mask |= FAN_CLOSE_WRITE;
  // One write can lie behind several reports of a file, but any other event behind only one.
  const bool is_spent = std::exchange(note.is_taken, true) && (note.mask & causes & kWrites) == 0;
  return is_spent || note.contested_in == round_ ? nullptr : note.author;
}

void Authors::end_contests() {
  has_contests_ = false;
  ++round_;
}

void Authors::prepare(sys::Poller& poller) const {
  resume_at_ == kNever ? poller.add(fanotify_.fd(), POLLIN) : poller.wake_at(resume_at_);
}

void Authors::step(Instant now, const sys::Poller& poller) {
  if (poller.found(fanotify_.fd()) == 0 && now < resume_at_) return;
  if (now - window_start_ >= kStormPause) {
    window_start_ = now;
    events_in_window_ = 0;
  }
  read();
  resume_at_ = events_in_window_ >= kStormEvents ? now + kStormPause : kNever;
}

void Authors::read() {
  const Instant now = std::chrono::steady_clock::now();
  fanotify_.read([&](const sys::FanotifyEvent& event) {
    // Any note may be outdated by an event that is lost.
    if ((event.mask & FAN_Q_OVERFLOW) != 0) std::ranges::fill(notes_, Note{});
    ++events_in_window_;
    const std::shared_ptr<const Author>& author = identify(event.pid, now);
    const uint64_t directory = digest(event.directory);
    for (const uint64_t group : {kArrivals, kDepartures, kChmods}) {
      if ((event.mask & group) != 0)
        note(digest(event.name, directory + group), event.mask & group, author);
    }
  });
}

void Authors::note(uint64_t key, uint64_t mask, const std::shared_ptr<const Author>& author) {
  Note& note = notes_[static_cast<size_t>(key % notes_.size())];
  if (note.key != key) note = {.key = key, .is_taken = true};
  // A shell closes the file of a redirection last, but it is the command that has written it.
  if (mask == FAN_CLOSE_WRITE && (note.mask & (FAN_MODIFY | FAN_CLOSE_WRITE)) == FAN_MODIFY) {
    note.mask |= mask;
    note.is_taken = false;
    return;
  }
  const bool is_same = note.author && author && note.author->pid == author->pid;
  if (!is_same && !note.is_taken && (mask & kOtherFile) != 0) {
    note.contested_in = round_;
    has_contests_ = true;
  }
  note = {key, author, mask | (is_same ? note.mask & ~uint64_t{FAN_CLOSE_WRITE} : 0),
          note.contested_in};
}

/// A process changes its name when it runs another program, and mostly does so soon after its
/// start. So the looks at it grow rarer with its age. If it is gone, the last one stands.
const std::shared_ptr<const Author>& Authors::identify(pid_t pid, Instant now) {
  constexpr Duration kRarestLooks = 100ms;
  constexpr Duration kPidIsReused = 2s;
  Process& process = processes_[static_cast<size_t>(pid) % processes_.size()];
  if (!process.author || process.author->pid != pid || now - process.looked_at > kPidIsReused) {
    process = {pid > 0 ? std::make_shared<Author>(look_up(pid)) : nullptr, now, now};
    if (pid > 0) events_in_window_ = 0;
  } else if (now - process.looked_at >
             std::min(process.looked_at - process.first_seen, kRarestLooks)) {
    process.looked_at = now;
    if (Author author = look_up(pid); author.name)
      process.author = std::make_shared<Author>(std::move(author));
  }
  return process.author;
}

}  // namespace dirwatch
