#pragma once

#include <map>
#include <unordered_set>

#include "deliver/work/actions.h"
#include "sys/background.h"

namespace dirwatch::deliver {

/// Work on the disk that no event asks for, by when it is due. One job at a time does all that is
/// due, beside the commands. A Chore has a `path`, and each path is in here once.
template <typename Chore>
class Chores {
 public:
  /// What a job works with.
  struct Tools {
    Actions& actions;
    Resolver resolver;
    const std::atomic<bool>& cancelled;
  };

  Chores(std::shared_ptr<Actions> actions, std::shared_ptr<sys::Executor> executor)
      : actions_(std::move(actions)), executor_(std::move(executor)) {}
  Chores(const Chores&) = delete;
  Chores& operator=(const Chores&) = delete;
  ~Chores() { *cancelled_ = true; }

  /// Returns whether it was not there yet.
  bool add(Chore chore, Instant due) {
    if (*cancelled_ || !paths_.insert(chore.path).second) return false;
    waiting_.emplace(due, std::move(chore));
    return true;
  }

  /// Takes out those that are due, unless a job is running.
  std::vector<Chore> take_due(Instant now) {
    std::vector<Chore> due;
    while (!running() && !waiting_.empty() && waiting_.begin()->first <= now) {
      due.push_back(std::move(waiting_.extract(waiting_.begin()).mapped()));
    }
    return due;
  }

  /// `perform` must own what it uses, and throws nothing.
  template <typename Perform>
  void start(std::vector<Chore> due, Perform perform) {
    if (due.empty()) return;
    job_.start(executor_, [due = std::move(due), perform, actions = actions_,
                           cancelled = cancelled_]() mutable {
      Tools tools{*actions, actions->resolver(), *cancelled};
      for (Chore& chore : due) {
        if (!*cancelled) perform(chore, tools);
      }
      return std::move(due);
    });
  }

  /// The chores of a job that has ended, which are then no longer in here.
  std::vector<Chore> collect() {
    std::vector<Chore> done = job_.take().value_or(std::vector<Chore>());
    for (const Chore& chore : done) paths_.erase(chore.path);
    return done;
  }

  /// Starts nothing more. With `interrupts`, the job ends as soon as it can.
  void close(bool interrupts) {
    if (interrupts) *cancelled_ = true;
    waiting_.clear();
  }

  size_t size() const { return paths_.size(); }
  bool running() const { return job_.running(); }
  bool is_waiting() const { return !waiting_.empty(); }
  Instant next_due() const {
    return running() || waiting_.empty() ? kNever : waiting_.begin()->first;
  }

 private:
  std::shared_ptr<Actions> actions_;
  std::shared_ptr<sys::Executor> executor_;
  std::multimap<Instant, Chore> waiting_;
  std::unordered_set<std::string> paths_;
  sys::Background<std::vector<Chore>> job_;
  std::shared_ptr<std::atomic<bool>> cancelled_ = std::make_shared<std::atomic<bool>>();
};

}  // namespace dirwatch::deliver
