#pragma once

#include <deque>
#include <unordered_map>

#include "watch/tree/context.h"

namespace dirwatch {

/// Passes changes on to the listener, and for -l pairs the two halves of a rename.
///
/// -l shows a rename as one line, but the removal of the old name comes first. So a removal waits
/// here, with all that follows it, until the watcher has nothing more to tell for the moment. If
/// its file has come back by then, the removal is marked as renamed.
class RenameBuffer {
 public:
  explicit RenameBuffer(const WatchContext& context) : context_(context) {}

  void pass_on(Entry&& entry) {
    const EventKind kind = entry.change.kind;
    const bool may_come_back = context_.options.pairs_renames && entry.is_work() &&
                               kRemoved.has(kind) && kind != EventKind::Delete;
    if (empty() && !may_come_back) return context_.listener.on_change(std::move(entry));
    if (const auto removal = removals_.extract(entry.is_work() ? entry.change.from : "")) {
      removal.mapped()->novelty = Novelty::Renamed;
    }
    Change& kept = waiting_.emplace_back(std::move(entry)).change;
    if (may_come_back) removals_[kept.path] = &kept;
    if (waiting_.size() >= kMostWaiting) flush();
  }

  void flush() {
    removals_.clear();
    for (; !empty(); waiting_.pop_front()) context_.listener.on_change(std::move(waiting_.front()));
  }

  bool empty() const { return waiting_.empty(); }
  /// Whether the first removal has waited so long that even a busy watcher should let it go.
  bool is_overdue() const {
    return !empty() && context_.wall_time >= waiting_.front().change.time + 1s;
  }

 private:
  /// This bounds the memory. A rename of more files may be shown with their removals.
  static constexpr size_t kMostWaiting = 200'000;

  const WatchContext& context_;
  std::deque<Entry> waiting_;
  std::unordered_map<std::string_view, Change*> removals_;
};

}  // namespace dirwatch
