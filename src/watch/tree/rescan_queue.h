#pragma once

#include <utility>

#include "watch/tree/reporter.h"

namespace dirwatch {

/// The directories that have to be listed again, and the PATHs that have to be located again.
class RescanQueue {
 public:
  enum class Reason : uint8_t {
    Appeared,   ///< Its files will be EXISTING.
    MovedIn,    ///< Its files will be MOVED_TO.
    Doubt,      ///< It may differ from the tree. An earlier request keeps its event.
    NewRules,   ///< An ignore file has changed, so no further event can be judged without it.
    Failure,    ///< It could not be read or watched, so it waits for the next sync.
    PathMoved,  ///< Its PATH may lead somewhere new: locate that, and then scan it whole.
  };

  RescanQueue(const WatchOptions& options, Reporter& reporter)
      : options_(options), reporter_(reporter) {}

  void request(Directory& directory, Reason reason);
  /// For a single name in a directory, and all that is below it.
  void request_name(Directory& directory, const std::string& name, EventKind arrival);
  /// A request for Failure, which the user is told of once.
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
  bool has_unreadable() const;
  std::set<uint64_t> take_roots();
  /// Leaves out the directories that lie below another.
  std::vector<CrawlTarget> take_scans();

 private:
  static constexpr size_t kMostEvents = 2048;

  const WatchOptions& options_;
  Reporter& reporter_;
  std::set<uint64_t> roots_;
  std::map<Directory*, EventKind> scans_;
  std::map<Directory*, EventKind> postponed_;
  std::map<Directory*, std::map<std::string, EventKind>> names_;
  std::set<Directory*> failed_;
  size_t events_left_ = 0;
};

using Rescan = RescanQueue::Reason;

}  // namespace dirwatch
