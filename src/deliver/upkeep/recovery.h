#pragma once

#include "deliver/listener.h"
#include "deliver/upkeep/work_queue.h"

namespace dirwatch::deliver {

/// Looks after the private names in the PATHs: it finishes or undoes what a crash has cut short,
/// and watches over the files that are kept on a guess.
class Recovery {
 public:
  /// What has become of one file.
  struct Result {
    Change file;
    Moves moves;
  };

  Recovery(const std::shared_ptr<Actions>& actions, std::shared_ptr<sys::Executor> executor,
           DeliveryListener& listener)
      : actions_(*actions), listener_(listener), queue_(actions, std::move(executor)) {}

  /// For a private name that the watcher has come across.
  void add_found(const Change& found, Instant now);
  /// For one that a job has left.
  void add_own(const Change& hidden, Instant now);
  /// For a guess that an older state holds, whose file has a private name.
  void add_recorded(const Guess& guess);

  void start(Instant now);
  std::vector<Result> collect(Instant now);
  void close(bool interrupts) {
    is_closed_ = true;
    queue_.close(interrupts);
  }

  Instant next_step() const { return queue_.next_due(); }
  bool running() const { return queue_.running(); }
  /// Whether it has something to do that the run should not end without.
  bool busy() const { return urgent_ > 0; }

 private:
  struct Item {
    std::string path;  ///< The private name's.
    Change file;
    std::optional<PrivateName> name;
    Mover::Knowledge knowledge{};
    Instant since{};
    bool is_urgent = false;
    bool is_name_whole = false;
    bool has_warned = false;
    bool seemed_alone = false;  ///< A seal for which one listing has shown no file.

    // What the job has found.
    Moves moves{};
    std::optional<Duration> again{};
  };

  struct Neighbours;
  class Round;

  void add(const Change& hidden, Mover::Knowledge knowledge, bool is_urgent, Instant due);
  void schedule(Item item, Instant due);
  Duration interval_for(const Item& item, Instant now) const;

  const Actions& actions_;
  DeliveryListener& listener_;
  WorkQueue<Item> queue_;
  /// The names of jobs from before a reset have lower ids, and nobody else looks after them.
  const uint64_t first_id_ = actions_.system.files->new_id();
  size_t urgent_ = 0;
  bool is_closed_ = false;
};

}  // namespace dirwatch::deliver
