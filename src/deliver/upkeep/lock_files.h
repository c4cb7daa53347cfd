#pragma once

#include "deliver/files/claim.h"
#include "deliver/upkeep/work_queue.h"

namespace dirwatch::deliver {

/// Making a directory's lock file anew for each job would be a fifth of what a move costs. So in a
/// backlog each job leaves it for the next, and this removes one for which no further job has come.
class LockFiles {
 public:
  LockFiles(std::shared_ptr<Actions> actions, std::shared_ptr<sys::Executor> executor)
      : queue_(std::move(actions), std::move(executor)) {}

  /// For the lock file beside `file`.
  void note_left(const Change& file) {
    if (!is_aborted_) left_.try_emplace(std::string(file.directory()), file);
  }

  /// `has_job` is whether a job that will leave the file again is under way in a directory.
  void start(const std::function<bool(std::string_view)>& has_job) {
    if (queue_.running()) return;
    std::vector<Item> due;
    for (auto& [directory, file] : std::exchange(left_, {})) {
      if (!has_job(directory)) due.push_back({directory, std::move(file)});
    }
    queue_.start(std::move(due), &remove);
  }
  void collect() { queue_.collect(); }

  void abort() {
    is_aborted_ = true;
    left_.clear();
  }
  Instant next_step() const { return left_.empty() || queue_.running() ? kNever : Instant{}; }
  bool running() const { return !left_.empty() || queue_.running(); }

 private:
  struct Item {
    std::string path;
    Change file;
  };

  static void remove(Item& item, WorkQueue<Item>::Tools& tools) {
    try {
      Claims::clear_beside(tools.resolver.source(item.file), item.file.file_system.share);
    } catch (const sys::Error&) {
      return;  // The next start finds it.
    }
  }

  std::map<std::string, Change> left_;
  WorkQueue<Item> queue_;
  bool is_aborted_ = false;
};

}  // namespace dirwatch::deliver
