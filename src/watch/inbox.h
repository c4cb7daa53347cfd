#pragma once

#include <unordered_map>

#include "watch/tree.h"

namespace dirwatch {

/// Events that are read but not yet handled. They describe a past, and a look at the disk
/// describes a later one: after looking, pull(), and leave to its events any name that has some.
/// That is what keeps a file from being reported by both.
class Inbox {
 public:
  /// Past this many events, further ones are dropped as the kernel would drop them.
  static constexpr size_t kCapacity = size_t{1} << 17U;

  explicit Inbox(Kernel& kernel) : kernel_(kernel) {}

  /// Takes in all that the kernel has queued, and returns how much that was.
  size_t pull();
  bool empty() const { return events_.empty(); }
  size_t size() const { return events_.size(); }
  const sys::InotifyEvent& front() const { return events_.front(); }
  sys::InotifyEvent pop();
  void clear();

  /// Whether events were lost at some point that is still to come.
  bool has_gap() const { return gaps_ > 0; }
  /// Whether an event is waiting for this file, or the directory is departing.
  bool touches(const Directory& directory, std::string_view name);
  bool has_close(const Directory& directory, std::string_view name) {
    return counts_for(directory, name).closes > 0;
  }
  /// Whether events are waiting for this file and all of them are closes.
  bool only_closes(const Directory& directory, std::string_view name);
  /// Whether a waiting event moves, replaces or deletes the directory or one above it.
  bool departing(const Directory& directory);

 private:
  struct Counts {
    int all = 0;
    int closes = 0;
    int departures = 0;
  };

  Counts counts_for(int wd, std::string_view name);
  Counts counts_for(const Directory& directory, std::string_view name);
  void count(const sys::InotifyEvent& event, int step);

  Kernel& kernel_;
  std::deque<sys::InotifyEvent> events_;
  size_t gaps_ = 0;
  /// Covers the first `counted_` events. It is extended on demand, so a stream of plain closes
  /// never pays for it.
  std::unordered_map<std::string, Counts> counts_;
  size_t counted_ = 0;
};

}  // namespace dirwatch
