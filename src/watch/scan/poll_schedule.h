#pragma once

#include <algorithm>

#include "watch/tree.h"

namespace dirwatch {

/// Which directories are polled, and which of them the next poll lists.
class PollSchedule {
 public:
  void add(Directory& directory) { directories_.insert(&directory); }
  void remove(Directory& directory) { directories_.erase(&directory); }
  /// Sees each listing of a polled directory, before its files go into the tree.
  void note(Directory& /*directory*/, const Listing& /*listing*/) {}
  bool empty() const { return directories_.empty(); }

  /// `everything` is for catching up and for a single scan.
  std::vector<CrawlTarget> next_targets(bool /*everything*/) const {
    std::vector<CrawlTarget> targets;
    for (const Directory* it : directories_) targets.push_back(it->root.target(*it));
    std::ranges::sort(targets, {}, &CrawlTarget::path);
    return targets;
  }

 private:
  std::set<Directory*> directories_;
};

}  // namespace dirwatch
