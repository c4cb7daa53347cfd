#pragma once

#include "deliver/listener.h"
#include "deliver/queue/queue.h"
#include "deliver/work_item.h"

namespace dirwatch::deliver {

/// The paths that have failed and not succeeded since, in earlier runs too. It learns that from the
/// receipts, which go through it to the listener, so that it agrees with the state.
class Failures {
 public:
  struct Retry {
    Change file;
    std::string moved_to;  ///< Empty if the file is in its place.
  };

  Failures(DeliveryListener& listener, const std::vector<Receipt>& earlier);

  /// For a change that has been worked on.
  void issue(Receipt&& receipt, bool is_given_up = false);
  /// For one that needed no work.
  void pass(Entry&& entry);
  /// A failed file has been thrown away. The watcher cannot report that if it never knew of it.
  void drop(const std::string& path);
  /// The same for a name that was found vacant, unless the failed file lies elsewhere.
  void drop_if_unmoved(const std::string& path);
  /// A new version needs its own run, even if the last one lacked only its move.
  void note_arrival(const Change& change);

  /// Tells a task which version has only its move left, and which is not to be run again.
  void describe(Task& task) const;
  /// What the retry command is to run, sorted by path: `files` or, with none, all that have failed.
  std::vector<Retry> to_retry(const std::vector<Change>& files);
  bool contains(const std::string& path) const { return by_path_.contains(path); }
  /// Whether the file has failed, and was then moved away.
  bool was_moved(const std::string& path) const;
  size_t size() const { return by_path_.size(); }

 private:
  struct Failure {
    Receipt receipt;
    bool is_given_up = false;  ///< It changes itself, so its last change must not start it again.
  };

  Receipt* find(const std::string& path);

  DeliveryListener& listener_;
  std::unordered_map<std::string, Failure> by_path_;
};

}  // namespace dirwatch::deliver
