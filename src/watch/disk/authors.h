#pragma once

#include <array>
#include <set>

#include "model/change.h"
#include "sys/fanotify.h"
#include "sys/poller.h"

namespace dirwatch {

/// Knows, for --who, which process has last written, removed or chmod-ed a name.
///
/// It takes notes of what fanotify tells, beside inotify, and decides nothing. A note is lost when
/// another needs its place, so the memory is fixed. Where it is in doubt, it names nobody.
class Authors {
 public:
  /// Throws if there is no fanotify to be had. With `warns`, it tells of mounts that have none.
  explicit Authors(bool warns) : warns_(warns) {}

  /// Has the names in a directory noted from now on. Returns its id, or 0 if that cannot be done.
  uint64_t cover(const std::string& directory);
  /// The process behind an event that inotify has told of; null if it is not known.
  std::shared_ptr<const Author> take(uint64_t directory, std::string_view name, EventKind kind);

  /// A name is contested if one process's file has followed another's before the watcher has asked
  /// about the first. Which of them it means is then unknown, until it has caught up.
  bool has_contests() const { return has_contests_; }
  void end_contests();

  /// A short process has to be looked at before it is gone, so each event ends the wait.
  void prepare(sys::Poller& poller) const;
  void step(Instant now, const sys::Poller& poller);

 private:
  struct Note {
    uint64_t key = 0;
    std::shared_ptr<const Author> author{};
    uint64_t mask = 0;  ///< What that process has done.
    uint32_t contested_in = 0;
    bool is_taken = false;
  };
  struct Process {
    std::shared_ptr<const Author> author{};
    Instant first_seen{};
    Instant looked_at{};
  };

  void read();
  void note(uint64_t key, uint64_t mask, const std::shared_ptr<const Author>& author);
  const std::shared_ptr<const Author>& identify(pid_t pid, Instant now);

  const bool warns_;
  sys::Fanotify fanotify_;
  std::vector<Note> notes_ = std::vector<Note>(size_t{1} << 16U);
  std::array<Process, 256> processes_{};
  std::set<uint64_t> unmarked_devices_;
  uint32_t round_ = 1;  ///< Of contests.
  bool has_contests_ = false;

  Instant window_start_;
  size_t events_in_window_ = 0;  ///< Since it began, or since a new process was seen.
  Instant resume_at_ = kNever;
};

}  // namespace dirwatch
