#pragma once

#include "watch/tree/context.h"
#include "watch/tree/tree.h"

namespace dirwatch {

/// The directories that have to be listed again, and the PATHs that have to be located again.
class RescanQueue {
 public:
  RescanQueue(const WatchContext& context, Tree& tree) : context_(context), tree_(tree) {}

  /// For a PATH that may lead somewhere new. It is then scanned whole.
  void locate(const Root& root) { roots_.insert(root.id); }
  /// For a directory that has come, and whose files are to have this event.
  void scan(Directory& directory, EventKind arrival) { scans_[&directory] = arrival; }
  /// For one that may differ from the tree. An earlier request keeps its event.
  void doubt(Directory& directory) { scans_.emplace(&directory, EventKind::Existing); }
  /// The same where an ignore file has changed, so that no further event can be judged without it.
  void scan_for_rules(Directory& directory);
  /// For a single name in a directory, and all that is below it.
  void scan_name(Directory& directory, const std::string& name, EventKind arrival);
  /// For a directory that could not be read or watched. It waits for the next sync.
  void retry(Directory& directory) { failed_.insert(&directory); }
  /// The same, with an error that the user is told of once.
  void note_unreadable(Directory& directory, int error);
  /// For a directory that the tree still has under its old name. It waits for on_rename().
  void postpone(Directory& directory, EventKind arrival) { postponed_[&directory] = arrival; }
  void on_rename() { scans_.merge(std::exchange(postponed_, {})); }
  void on_sync();
  void on_success(Directory& directory) { failed_.erase(&directory); }
  void cancel(Directory& directory);

  bool has_roots() const { return !roots_.empty(); }
  bool has_scans() const { return !scans_.empty() || !names_.empty(); }
  /// New directories are gathered for one scan while events keep coming, but not for long.
  bool is_urgent() const { return events_left_ == 0; }
  void on_event() { events_left_ = has_scans() ? events_left_ - 1 : kMostEvents; }
  bool has_unreadable() const { return std::ranges::any_of(failed_, &Directory::is_unreadable); }
  std::set<uint64_t> take_roots();
  /// Leaves out the directories that lie below another.
  std::vector<CrawlTarget> take_scans();

 private:
  static constexpr size_t kMostEvents = 2048;

  const WatchContext& context_;
  Tree& tree_;
  std::set<uint64_t> roots_;
  std::map<Directory*, EventKind> scans_;
  std::map<Directory*, EventKind> postponed_;
  std::map<Directory*, std::map<std::string, EventKind>> names_;
  std::set<Directory*> failed_;
  size_t events_left_ = 0;
};

}  // namespace dirwatch
