#pragma once

#include <array>
#include <unordered_set>

#include "deliver/upkeep/leftovers.h"
#include "sys/background.h"

namespace dirwatch::deliver {

/// The queue for all work on the disk that no event asks for. It runs beside the commands.
class Chores {
 public:
  /// Each lane has one job at a time, which does all that is due there. So a destination that hangs
  /// holds up no recovery.
  enum class Lane : uint8_t { Recovery, Archive, Pruning, Locks };

  /// What a chore means for the end of the run.
  enum class Need : uint8_t {
    None,     ///< The run never waits for it.
    Routine,  ///< The run waits for it once it has begun.
    Urgent,   ///< The run is not idle until it is done.
    Final,    ///< When the run ends, it is done at once. The others are then dropped.
  };

  /// What the chores of one job work with.
  struct Tools : JobContext {
    bool is_run_ending;
    Neighbourhoods listed{};
  };

  /// What the event loop is to do with a chore's result. It may be empty.
  using Sequel = std::function<void(Instant now)>;

  struct Chore {
    std::string path;
    Need need;
    /// This runs on a thread, and may outlast whoever added it. Only its sequel may touch them.
    std::function<Sequel(Tools&)> perform;
    std::function<void()> on_start{};  ///< On the event loop, just before.
  };

  Chores(std::shared_ptr<Actions> actions, std::shared_ptr<sys::Executor> executor)
      : actions_(std::move(actions)), executor_(std::move(executor)) {}
  Chores(const Chores&) = delete;
  Chores& operator=(const Chores&) = delete;
  ~Chores() { *cancelled_ = true; }

  void add(Lane lane, Instant due, Chore chore);
  /// The paths of the chores that are waiting or running there.
  const std::unordered_multiset<std::string>& paths(Lane lane) const {
    return lines_[static_cast<size_t>(lane)].paths;
  }

  void start(Instant now);
  void collect(Instant now);
  Instant next_step() const;

  /// For the end of the run.
  void close();
  /// Starts nothing more, and has the jobs end as soon as they can.
  void abort();
  bool is_closed() const { return is_closed_; }
  /// Whether the run has to wait before it exits.
  bool running() const;
  /// Whether there is an urgent chore.
  bool busy() const { return urgent_ > 0; }

 private:
  /// The chores of one lane.
  struct Line {
    std::multimap<Instant, Chore> waiting;
    std::vector<Chore> begun;
    std::unordered_multiset<std::string> paths;
    sys::Background<std::vector<Sequel>> job;
  };

  Instant next_due(const Line& line) const;
  void forget(Line& line, const Chore& chore);

  std::shared_ptr<Actions> actions_;
  std::shared_ptr<sys::Executor> executor_;
  std::array<Line, static_cast<size_t>(Lane::Locks) + 1> lines_;
  std::shared_ptr<std::atomic<bool>> cancelled_ = std::make_shared<std::atomic<bool>>();
  size_t urgent_ = 0;
  bool is_closed_ = false;
};

}  // namespace dirwatch::deliver
