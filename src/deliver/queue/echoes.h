#pragma once

#include "deliver/queue/queue.h"
#include "deliver/queue/recent.h"

namespace dirwatch::deliver {

/// The events that are to come and are no news, most of them for dirwatch's own renames.
class Echoes {
 public:
  void expect_removal(const Change& file) { taken_[file.path] = file.stamp; }
  /// For a file that has had a private name for a moment: it leaves, and it arrives.
  void expect_return(const Change& file, Instant now) { returned_.put(file.path, file.stamp, now); }
  /// For a version that a job has found and handled before its event was read.
  void expect_arrival(const Change& file, Instant now) { handled_.put(file.path, file.stamp, now); }
  void expect_pruning(const std::string& path, Instant now) { pruned_.put(path, true, now); }
  void cancel_pruning(const std::string& path) { pruned_.erase(path); }

  /// If the entry is one of those, makes it one that needs no work.
  void muffle(Entry& entry, Instant now) {
    const Change& change = entry.change;
    const Stamp& stamp = change.stamp;
    const bool is_removal = kRemoved.has(change.kind);
    const auto is_about = [&](const Stamp& it) {
      return is_removal ? !stamp.known() || stamp.same_but_for_mtime(it) : stamp.same_version(it);
    };
    if (const auto taken = is_removal ? taken_.extract(change.path) : decltype(taken_)::node_type();
        taken && is_about(taken.mapped())) {
      entry.outcome = Receipt::Outcome::Noted;
    } else if (change.type == FileType::Directory) {
      if (!is_removal || pruned_.find(change.path, now) == nullptr) return;
      entry.outcome = Receipt::Outcome::Noted;
      pruned_.erase(change.path);
    } else if (const Stamp* returned = returned_.find(change.path, now);
               returned != nullptr && is_about(*returned) && change.kind != EventKind::CloseWrite &&
               change.kind != EventKind::Delete && entry.outcome != Receipt::Outcome::Retimed) {
      entry.outcome = Receipt::Outcome::Skipped;
      if (!is_removal) returned_.erase(change.path);
    } else if (const Stamp* handled = handled_.find(change.path, now);
               handled != nullptr && entry.is_work()) {
      if (!is_removal && is_about(*handled)) entry.outcome = Receipt::Outcome::Noted;
      if (is_removal || !entry.is_work()) handled_.erase(change.path);
    }
  }

 private:
  std::unordered_map<std::string, Stamp> taken_;
  // A poll may see none of these.
  Recent<Stamp> handled_{1h};
  Recent<Stamp> returned_{10s};
  Recent<bool> pruned_{10min};
};

}  // namespace dirwatch::deliver
