#pragma once

#include <functional>
#include <map>
#include <mutex>
#include <set>

#include "sys/inotify.h"
#include "sys/thread_pool.h"

namespace dirwatch {

/// Counts the opens of each watched name that no close has followed yet.
///
/// A program can open a finished file and write to it only much later. Without a lease, this count
/// is the only sign of such a writer, so it is kept wherever files are moved or deleted. It has to
/// be up to date at the moment when a job takes a file away. So all of the kernel's events pass
/// through here, any thread may have them read, and they then wait for the watcher.
class OpenFiles {
 public:
  using Events = std::deque<sys::InotifyEvent>;
  /// The events that are asked for only to be counted. The watcher never sees them.
  static constexpr uint32_t kMask = IN_OPEN | IN_CLOSE_NOWRITE;

  /// Starts afresh, with a new inotify instance. A job may outlast the watcher, and must not keep
  /// that instance, so `read` is called only while `kernel` exists.
  void attach(std::weak_ptr<sys::Executor> kernel, std::function<void(Events&)> read);
  /// Tells a path of the directory that has this watch. `prefix` ends in a slash.
  void note_watch(int wd, std::string prefix);

  /// Appends the watcher's events, both those that wait here and those that the kernel has.
  void take_events(Events& events);
  bool has_events() const;
  /// For a job: counts all that the kernel has queued by now.
  void catch_up();
  /// A file that a scan has found may have writers whose opens came before the watch. If it has
  /// `just_arrived`, that is one, whose close ends the doubt. Otherwise no number of closes does.
  void assume_open(int wd, std::string_view name, bool just_arrived);
  /// Whether the file has an open outstanding, as far as events have been read.
  bool is_open(std::string_view path) const;

 private:
  void read();
  void count(const sys::InotifyEvent& event);

  mutable std::mutex mutex_;
  std::weak_ptr<sys::Executor> kernel_;
  std::function<void(Events&)> read_;
  Events waiting_;
  std::map<std::pair<std::string, int>, int> counts_;  ///< By name and watch. None is 0.
  std::set<std::pair<int, std::string>> prefixes_;
  std::pair<uint32_t, int> moving_;  ///< The cookie and count of the last open file to be renamed.
};

}  // namespace dirwatch
