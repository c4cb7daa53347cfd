#pragma once

#include <map>
#include <unordered_set>

#include "deliver/actions.h"
#include "deliver/files/mover.h"
#include "deliver/listener.h"
#include "deliver/queue/echoes.h"
#include "sys/background.h"

namespace dirwatch::deliver {

/// The work on the disk that no event asks for: watching over guesses, clearing up after a crash,
/// pruning, and bringing files back for `retry`. It runs one job at a time, beside the commands.
class Housekeeper {
 public:
  struct Findings {
    std::vector<Change> returned;   ///< These are back, and are to be delivered again.
    std::vector<Change> restored;   ///< The same, for failed files that have their names again.
    std::vector<std::string> lost;  ///< These have failed, and are no longer where they were left.
  };

  Housekeeper(std::shared_ptr<Actions> actions, std::shared_ptr<sys::Executor> executor,
              DeliveryListener& listener, Echoes& echoes)
      : actions_(std::move(actions)),
        executor_(std::move(executor)),
        listener_(listener),
        echoes_(echoes) {}
  ~Housekeeper() { *cancelled_ = true; }

  /// For a private name that the watcher has come across.
  void add_leftover(const Change& found, Instant now);
  void add_guess(const Guess& guess, Instant now, bool is_recalled = false);
  /// For what a job has done to the names of `file`.
  void add_moves(const Change& file, const Moves& moves, Instant now);
  /// For a file that a dry run would take away. At its end, it says what would then be pruned.
  void add_planned(const Change& file, Instant now);
  /// For a failure of an earlier run, whose file may have been thrown away since.
  void add_failure(const Receipt& failure);
  void add_restore(const Change& file, const std::string& moved_to, Instant now);

  Findings collect(Instant now);
  void start(Instant now);
  /// For the end of the run: prunes without waiting, and does nothing else.
  void close();
  /// Starts nothing more.
  void abort();

  Instant next_step() const;
  bool running() const { return job_.running() || (is_closing_ && !chores_.empty()); }
  /// Whether it has something to do that the run should not end without.
  bool busy() const { return urgent_ > 0; }

 private:
  struct Chore {
    enum class Kind : uint8_t { Leftover, Guess, Restore, Failure, Prune };

    Kind kind;
    Change file;    ///< Under its private name for a Leftover; the directory for Prune.
    Guess guess{};  ///< For a Guess; for a Restore or a Failure, only `kept_at`.
    bool is_urgent = false;
    bool has_warned = false;

    // What the job has found.
    Moves moves{};
    std::optional<Duration> again{};
    bool is_pruned = false;
    bool is_lost = false;
    std::optional<std::vector<std::string>> contents{};  ///< In place of pruning, in a dry run.

    const std::string& key() const { return guess.kept_at.empty() ? file.path : guess.kept_at; }
  };
  class Round;

  void add(Chore chore, Instant due);
  void schedule(Chore chore, Instant due);
  void add_prune(const Change& inside, Instant now);
  bool plans_pruning(const Chore& chore);
  void conclude(Chore chore, Instant now, Findings& findings);
  Duration guess_interval() const;

  std::shared_ptr<Actions> actions_;
  std::shared_ptr<sys::Executor> executor_;
  DeliveryListener& listener_;
  Echoes& echoes_;
  std::multimap<Instant, Chore> chores_;
  std::unordered_set<std::string> keys_;
  std::unordered_multiset<uint64_t> ids_;  ///< Of the files that companions' private names go with.
  std::unordered_set<std::string> planned_;  ///< The paths that a dry run would remove.
  size_t urgent_ = 0;
  bool is_closing_ = false;
  sys::Background<std::vector<Chore>> job_;
  std::shared_ptr<std::atomic<bool>> cancelled_ = std::make_shared<std::atomic<bool>>();
};

}  // namespace dirwatch::deliver
