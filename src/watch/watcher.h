#pragma once

#include "watch/apply/dispatcher.h"
#include "watch/apply/feedback.h"
#include "watch/apply/root_tracker.h"
#include "watch/apply/scanner.h"
#include "watch/until/condition.h"

namespace dirwatch {

struct WatchStatistics {
  size_t available_paths = 0;
  size_t kernel_watches = 0;
  size_t held_files = 0;
  size_t overflows = 0;
  std::optional<size_t> files_listed{};  ///< So far, by a scan that is under way.
};

/// Tells its listener what has changed below some PATHs: each finished file once, and each removal.
///
/// It is either scanning or handling events, never both. While a scan runs, events gather in the
/// queue; they are handled once its findings are reported. Polls and syncs run beside that, so a
/// slow mount holds up no event elsewhere.
class Watcher {
 public:
  /// It begins stopped.
  Watcher(const WatchOptions& options, std::shared_ptr<Kernel> kernel, WatchListener& listener,
          std::shared_ptr<OpenFiles> opens = std::make_shared<OpenFiles>());

  /// Does a bounded amount of what is due. `has_events` is whether the kernel is known to have any.
  void step(Instant now, bool has_events);
  /// When step() is next needed, if neither events nor a background job come first.
  Instant next_step() const;
  /// Whether events from the kernel should end the wait.
  bool awaits_events() const;

  /// Reports all that has happened so far, whether or not the listener has room, and then pauses.
  /// With `polls`, that includes one more look at the polled directories.
  /// Files that need only a second of quiet are given it.
  /// It may be called again and again, and returns caught_up().
  bool catch_up(bool polls);
  bool caught_up() const;
  void carry_on() { catching_up_.reset(); }

  /// Scans once more, sits out the waits of the files that need only quiet, and then has the
  /// condition give its last word. Watching goes on meanwhile, and afterwards.
  void begin_final_look();
  bool is_looking_finally() const { return final_look_ && final_look_->stage != FinalLook::Over; }
  bool has_looked_finally() const { return final_look_ && final_look_->stage == FinalLook::Over; }

  // These four need a watcher that is stopped or caught up.
  void add(const std::string& path, ScanMode mode);
  void remove(const std::string& path);
  /// `mode_for` is asked what to do with the differences below each PATH.
  void start(const std::function<ScanMode(const std::string& path)>& mode_for);
  void stop();

  bool stopped() const { return core_.is_stopped; }
  /// Whether the watches and baseline that were asked for are in place.
  bool established() const { return readiness_ != Readiness::Scanning; }
  /// Whether those scans are also reported, but for files that are still being written.
  bool scan_reported() const { return readiness_ == Readiness::Reported; }
  /// The number of differences that were absorbed since the last call.
  size_t take_absorbed() { return reconciler_.take_absorbed(); }

  /// When no selected file will have changed for `span`, counted from `since` at the earliest.
  /// Never, while something is held or under way, or only a further poll can tell.
  Instant quiet_at(Instant since, Duration span) const;
  /// A routine poll can miss a rewrite. This has the one that may end that quiet see every file.
  void await_quiet(Instant since, Duration span) {
    scanner_.poll_whole_from(std::max(since, core_.last_activity) + span);
  }
  /// Whether the condition of --until has held.
  bool condition_met() const { return condition_->answer() == Condition::Answer::Yes; }
  /// Whether a single scan has yet to find out if it holds.
  bool is_deciding() const { return core_.options.until && !condition_->is_decided(); }
  /// That of --until or, without one, `ready`.
  Condition& condition() const { return *condition_; }
  /// Whether a PATH, a directory or a mount is missing or unreadable.
  bool sees_trouble() const;
  /// Whether every PATH is lost for good.
  bool has_nothing_left() const;

  const std::shared_ptr<Kernel>& kernel() const { return core_.kernel; }
  Feedback& feedback() { return feedback_; }
  WatchStatistics statistics() const;
  /// Each PATH with its condition: watched, polled, scanning, missing, unreadable or stopped.
  std::vector<std::pair<std::string, std::string>> paths() const;
  /// It goes through the whole tree.
  size_t known_files();
  /// Whether any held file is more than just too young for --min-age.
  bool has_unfinished_files() const { return core_.holds.has_of_age(core_.now); }
  const Holds& holds() const { return core_.holds; }

 private:
  struct CatchUp {
    size_t events_left = 0;
    Instant polls_needed_up_to;
    /// After the last look: when the files that needed only a moment more have had it.
    std::optional<Instant> grace_until{};
  };

  struct FinalLook {
    enum Stage : uint8_t { Scanning, Waiting, Checking, Over };

    Stage stage = Scanning;
    Instant scanned_at{};
    Instant deadline = kNever;  ///< Of the wait, since a mount may be lost during it.
  };

  /// How far the scans that start() and add() asked for have come.
  enum class Readiness : uint8_t { Scanning, Established, Reported };

  size_t work();
  void run_timers();
  void begin_scanning(Root& root);
  void advance_final_look();
  void pass_on_renames();
  bool may_check() const;
  void check_condition();
  void note_readiness(bool had_room);
  bool may_read() const { return in_background() || has_room(); }
  bool may_dispatch() const;
  bool has_room() const { return catching_up_ || core_.listener.has_room_for_changes(); }
  bool needs_last_look() const { return catching_up_ && !catching_up_->grace_until; }
  bool in_background() const { return scanner_.scanning() || roots_.locating(); }
  bool wants_scan() const { return core_.rescans.has_roots() || core_.rescans.has_scans(); }
  bool awaits_first_scan() const;
  bool is_busy() const { return in_background() || reconciler_.has_findings() || wants_scan(); }

  // Each part owns its state, and uses only those above it.
  Core core_;
  PendingFiles pending_{core_};
  Reconciler reconciler_{core_, pending_};
  Dispatcher dispatcher_{core_, pending_, reconciler_};
  RootTracker roots_{core_, reconciler_};
  Scanner scanner_{core_, pending_, reconciler_};
  Feedback feedback_{core_, pending_};
  const std::unique_ptr<Condition> condition_;

  Readiness readiness_ = Readiness::Scanning;
  std::optional<FinalLook> final_look_;
  std::optional<CatchUp> catching_up_;
  bool timers_due_ = false;
};

}  // namespace dirwatch
