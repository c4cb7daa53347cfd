#pragma once

#include <deque>
#include <unordered_map>
#include <variant>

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

  void report(Change&& change) {
    const bool may_come_back = context_.options.pairs_renames && kRemoved.has(change.kind) &&
                               change.kind != EventKind::Delete;
    if (empty() && !may_come_back) return context_.listener.on_change(std::move(change));
    if (const auto removal = removals_.extract(change.from)) {
      removal.mapped()->novelty = Novelty::Renamed;
    }
    Change& kept = std::get<Change>(waiting_.emplace_back(std::move(change)));
    if (may_come_back) removals_[kept.path] = &kept;
    if (waiting_.size() >= kMostWaiting) flush();
  }

  void pass_unreported(Receipt&& receipt) {
    if (empty()) return context_.listener.on_unreported(std::move(receipt));
    waiting_.emplace_back(std::make_unique<Receipt>(std::move(receipt)));
    if (waiting_.size() >= kMostWaiting) flush();
  }

  void flush() {
    removals_.clear();
    for (; !empty(); waiting_.pop_front()) {
      if (Change* change = std::get_if<Change>(&waiting_.front())) {
        context_.listener.on_change(std::move(*change));
      } else {
        context_.listener.on_unreported(std::move(*std::get<1>(waiting_.front())));
      }
    }
  }

  bool empty() const { return waiting_.empty(); }
  /// Whether the first removal has waited so long that even a busy watcher should let it go.
  bool is_overdue() const {
    return !empty() && context_.wall_time >= std::get<Change>(waiting_.front()).time + 1s;
  }

 private:
  /// This bounds the memory. A rename of more files may be shown with their removals.
  static constexpr size_t kMostWaiting = 200'000;

  const WatchContext& context_;
  std::deque<std::variant<Change, std::unique_ptr<Receipt>>> waiting_;
  std::unordered_map<std::string_view, Change*> removals_;
};

}  // namespace dirwatch
