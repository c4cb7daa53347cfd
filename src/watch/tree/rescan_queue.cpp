#include "watch/tree/rescan_queue.h"

#include "sys/error.h"

namespace dirwatch {

void RescanQueue::scan_for_rules(Directory& directory) {
  doubt(directory);
  events_left_ = 0;
}

/// An exchange of two names ends in an event that leaves, so a request for a move keeps its event.
void RescanQueue::scan_name(Directory& directory, const std::string& name, EventKind arrival) {
  if (directory.root.is_file) return doubt(directory);
  EventKind& kind = names_[&directory].emplace(name, arrival).first->second;
  if (arrival == EventKind::MovedTo) kind = arrival;
}

void RescanQueue::note_unreadable(Directory& directory, int error) {
  retry(directory);
  const bool is_news = std::exchange(directory.error, error) != error;
  tree_.recount(directory.root);
  // A directory that has just vanished needs no warning: its parent's event or listing removes it.
  if (!is_news || sys::is_absent(error)) return;
  const bool retried = !context_.options.scan_only && context_.options.sync_interval > 0s;
  context_.warn("cannot read {}: {}{}", directory.shown_path(), sys::describe(error),
                retried ? "; will keep trying" : "");
}

void RescanQueue::on_sync() {
  for (Directory* directory : std::exchange(failed_, {})) {
    directory->parent == nullptr ? locate(directory->root) : doubt(*directory);
  }
}

void RescanQueue::cancel(Directory& directory) {
  scans_.erase(&directory);
  postponed_.erase(&directory);
  names_.erase(&directory);
  failed_.erase(&directory);
}

std::set<uint64_t> RescanQueue::take_roots() {
  events_left_ = 0;  // Until a PATH is scanned, its watches may be on what it used to lead to.
  return std::exchange(roots_, {});
}

std::vector<CrawlTarget> RescanQueue::take_scans() {
  std::vector<CrawlTarget> targets;
  // Only a whole listing can settle how a directory is watched, or that it can be read again.
  for (const auto& [directory, names] : names_) {
    if (directory->wd <= 0 || failed_.contains(directory)) doubt(*directory);
  }
  const auto is_below_another = [&](Directory* at) {
    for (; at->parent != nullptr; at = at->parent) {
      const auto names = names_.find(at->parent);
      if (scans_.contains(at->parent) ||
          (names != names_.end() && names->second.contains(at->name))) {
        return true;
      }
    }
    return false;
  };
  for (const auto& [directory, arrival] : scans_) {
    if (!is_below_another(directory))
      targets.push_back(directory->root.target(*directory, arrival));
  }
  // A scan lists a directory once, and for one event. Names with another wait for the next scan.
  decltype(names_) later;
  for (const auto& [directory, names] : names_) {
    if (scans_.contains(directory) || is_below_another(directory)) continue;
    CrawlTarget& target =
        targets.emplace_back(directory->root.target(*directory, names.begin()->second));
    for (const auto& [name, arrival] : names) {
      if (arrival == target.arrival) {
        target.only.insert(name);
      } else {
        later[directory].emplace(name, arrival);
      }
    }
  }
  scans_.clear();
  names_ = std::move(later);
  std::ranges::sort(targets, {}, [](const CrawlTarget& it) { return std::tie(it.root, it.path); });
  return targets;
}

}  // namespace dirwatch
