#pragma once

#include <array>
#include <unordered_map>

#include "sys/pacer.h"
#include "watch/tree/context.h"
#include "watch/tree/tree.h"

namespace dirwatch {

/// Events that are read but not yet handled.
///
/// A look at the disk can show a change whose event is still to come. Acting on both would report
/// it twice, so a name that has events waiting is left to them. That holds only if the kernel's
/// queue is read after the look. So every look of the event loop goes through this class, and the
/// first question about a name that follows it reads the kernel's queue.
class EventQueue {
 public:
  explicit EventQueue(const WatchContext& context);

  template <typename Look>
  auto look(Look look) {
    has_looked_ = true;
    return look();
  }
  sys::FileInfo stat(const std::string& path, sys::Follow follow);
  sys::FileInfo stat(const FileRef& file) { return stat(file.path, file.directory.root.follow()); }
  /// The same for the file whose event is being handled. It may go by a look for an earlier event.
  sys::FileInfo stat_for_event(const FileRef& file);
  /// Forgets those looks. An open directory would keep its mount busy, so this ends each step.
  void rest();
  /// Takes a lease, if the options and the file system allow one. Otherwise it does not look.
  std::optional<sys::Probe> lease(const Directory& directory, const std::string& path);
  /// The same, with a plain look where there can be no lease.
  sys::Probe probe(const Directory& directory, const std::string& path);

  /// Whether an event is waiting for this file, or the directory is departing.
  bool touches(const Directory& directory, std::string_view name);
  /// Whether such an event has been read already. That is no reason for another read.
  bool is_known_to_touch(const Directory& directory, std::string_view name);
  /// As touches(), but for changes of mode, owner or times.
  bool alters(const Directory& directory, std::string_view name);
  /// Whether a close is waiting for this file, and nothing else that alters it.
  bool only_closes(const FileRef& file) { return impact_on(file.directory, file.name) == Close; }
  /// Whether a waiting event moves, replaces or deletes the directory or one above it.
  bool departing(const Directory& directory);
  /// Whether a waiting event says that the directory with this watch has been renamed.
  bool is_moving(int wd) { return impact_on(wd, "") == Departure; }
  /// Whether the rename whose first half is being handled takes the directory with this watch to a
  /// watched place. An exchange looks like two renames, and only this tells which has moved what.
  bool is_rename_of(uint32_t cookie, int wd);
  /// Whether all that the looks so far could have shown has been handled.
  bool is_drained();
  /// Whether an overflow has been read and not yet handled.
  bool has_gap() const { return gaps_ > 0; }

  /// Whether a job has taken events from the kernel, which so does not say that there are any.
  bool has_unread() const { return context_.opens && context_.opens->has_events(); }
  /// Takes in all that the kernel has queued.
  void read();
  /// Decides, by what was read since the last time, whether the next read should wait a moment.
  void pace();
  /// When that wait ends; never, if there is none.
  Instant resume_at() const { return pacer_.resume_at(); }

  bool empty() const { return events_.empty(); }
  size_t size() const { return events_.size(); }
  const sys::InotifyEvent& operator[](size_t position) const { return events_[position]; }
  sys::InotifyEvent pop();
  /// Drops the events that the kernel has, too.
  void clear();

 private:
  /// How much an event does to a name, least first.
  enum Impact : uint8_t { Nothing, Attributes, Close, Content, Departure };
  using Counts = std::array<int, Departure + 1>;

  Impact impact_on(int wd, std::string_view name);
  Impact impact_on(const Directory& directory, std::string_view name);
  bool is_broken(const std::vector<WatchedName>& way);
  void count(const sys::InotifyEvent& event, int step);

  const WatchContext& context_;
  std::deque<sys::InotifyEvent> events_;
  bool has_looked_ = false;  ///< Since the last read.
  size_t gaps_ = 0;
  std::unique_ptr<OpenDirectory> open_;
  std::string open_prefix_;
  std::string absent_;
  size_t rested_with_ = 0;  ///< So many events are older than those looks, and may share them.
  /// Covers the first `counted_` events. It is extended on demand, so a stream of plain closes
  /// never pays for it.
  std::unordered_map<std::string, Counts> counts_;
  size_t counted_ = 0;

  sys::Pacer pacer_;
  size_t unpaced_ = 0;  ///< The events that it has not been told of.
  bool ends_in_write_ = false;
};

}  // namespace dirwatch
