#pragma once

#include <map>
#include <unordered_set>

#include "deliver/work/actions.h"
#include "sys/background.h"

namespace dirwatch::deliver {

/// Work on the disk that no event asks for, by when it is due. One job at a time does all that is
/// due, beside the commands. An Item has a `path`.
template <typename Item>
class WorkQueue {
 public:
  /// What a job works with.
  struct Tools {
    Actions& actions;
    Resolver resolver;
    const std::atomic<bool>& cancelled;
  };

  WorkQueue(std::shared_ptr<Actions> actions, std::shared_ptr<sys::Executor> executor)
      : actions_(std::move(actions)), executor_(std::move(executor)) {}
  WorkQueue(const WorkQueue&) = delete;
  WorkQueue& operator=(const WorkQueue&) = delete;
  ~WorkQueue() { *cancelled_ = true; }

  /// Adds nothing, and returns false, if an item with that path is waiting or running.
  bool add(Item item, Instant due) { return !has(item.path) && add_another(std::move(item), due); }
  /// Returns false only after an interruption.
  bool add_another(Item item, Instant due) {
    if (*cancelled_) return false;
    paths_.insert(item.path);
    waiting_.emplace(due, std::move(item));
    return true;
  }

  /// Takes out those that are due, unless a job is running.
  std::vector<Item> take_due(Instant now) {
    std::vector<Item> due;
    while (!running() && !waiting_.empty() && waiting_.begin()->first <= now) {
      due.push_back(std::move(waiting_.extract(waiting_.begin()).mapped()));
    }
    return due;
  }

  /// `perform` must own what it uses, and throws nothing.
  template <typename Perform>
  void start(std::vector<Item> due, Perform perform) {
    if (due.empty()) return;
    job_.start(executor_, [due = std::move(due), perform, actions = actions_,
                           cancelled = cancelled_]() mutable {
      Tools tools{*actions, actions->resolver(), *cancelled};
      for (Item& item : due) {
        if (!*cancelled) perform(item, tools);
      }
      return std::move(due);
    });
  }

  /// The items of a job that has ended, which are then no longer in here.
  std::vector<Item> collect() {
    std::vector<Item> done = job_.take().value_or(std::vector<Item>());
    for (const Item& item : done) paths_.extract(item.path);
    return done;
  }

  /// Starts nothing more. With `interrupts`, the job ends as soon as it can.
  void close(bool interrupts) {
    if (interrupts) *cancelled_ = true;
    waiting_.clear();
  }

  bool has(const std::string& path) const { return paths_.contains(path); }
  size_t size() const { return paths_.size(); }
  bool running() const { return job_.running(); }
  bool is_waiting() const { return !waiting_.empty(); }
  Instant next_due() const {
    return running() || waiting_.empty() ? kNever : waiting_.begin()->first;
  }

 private:
  std::shared_ptr<Actions> actions_;
  std::shared_ptr<sys::Executor> executor_;
  std::multimap<Instant, Item> waiting_;
  std::unordered_multiset<std::string> paths_;
  sys::Background<std::vector<Item>> job_;
  std::shared_ptr<std::atomic<bool>> cancelled_ = std::make_shared<std::atomic<bool>>();
};

}  // namespace dirwatch::deliver
