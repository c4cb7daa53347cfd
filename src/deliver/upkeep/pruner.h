#pragma once

#include "deliver/listener.h"
#include "deliver/upkeep/work_queue.h"

namespace dirwatch::deliver {

/// For --prune: removes the directories that dirwatch's own moves and deletions have emptied.
class Pruner {
 public:
  /// Told before a directory is removed, since the event for that can come before the job has
  /// ended, and told again, with false, if it has stayed.
  using Expect = std::function<void(const std::string& directory, bool is_going)>;

  Pruner(const std::shared_ptr<Actions>& actions, std::shared_ptr<sys::Executor> executor,
         DeliveryListener& listener, Expect expect)
      : options_(actions->options),
        listener_(listener),
        expect_(std::move(expect)),
        queue_(actions, std::move(executor)) {}

  /// For a file that has left its directory or, in a dry run, would.
  void note_gone(const Change& file, Instant now);

  void start(Instant now);
  void collect(Instant now);
  /// For the end of the run: it prunes without waiting.
  void hurry() { is_hurried_ = true; }
  void abort() { queue_.close(true); }

  Instant next_step() const;
  bool running() const { return queue_.running() || (is_hurried_ && queue_.is_waiting()); }

 private:
  struct Item {
    std::string path;
    Change directory;

    // What the job has found.
    bool is_pruned = false;
    std::optional<Duration> again{};
    std::optional<std::vector<std::string>> contents{};  ///< In place of pruning, in a dry run.
  };

  static void prune(Item& item, WorkQueue<Item>::Tools& tools, bool is_hurried);
  bool plans_pruning(const Item& item);

  const DeliveryOptions& options_;
  DeliveryListener& listener_;
  Expect expect_;
  WorkQueue<Item> queue_;
  std::unordered_set<std::string> planned_;  ///< The paths that a dry run would remove.
  bool is_hurried_ = false;
};

}  // namespace dirwatch::deliver
