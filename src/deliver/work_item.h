#pragma once

#include "deliver/files/companions.h"
#include "deliver/files/mover.h"
#include "sys/process.h"
#include "sys/text.h"

namespace dirwatch::deliver {

/// One path's share of a work item: what the event loop knows of it, and what the job has found.
struct Task {
  enum class Result : uint8_t {
    Open,  ///< Nothing has stopped it so far.
    Done,
    Failed,      ///< Its command has, or a step before that.
    Troubled,    ///< dirwatch has, so the file stays where it is.
    Unmoved,     ///< It is handled, and only the move or deletion has failed.
    NotNow,      ///< The command's exit status is one of --retry-on.
    Shortage,    ///< Of processes, descriptors or memory.
    Gone,        ///< Or no longer something to work on.
    Unfinished,  ///< For `reason`. It is worth another look after `wait`.
    Held,        ///< The same, but that may take long.
    Undecided,   ///< The same, and a scan that is under way may settle it.
    Incomplete,  ///< It waits for `awaited` to come or to go.
    Rewritten,   ///< During its command, so nothing was published or moved.
    Replaced,    ///< The same, by another file.
    Cancelled,
  };

  /// The job puts in the version that it finds.
  Change change;
  std::string label{};
  std::vector<Companions::Companion> companions{};
  std::optional<Stamp> handled{};  ///< This version has only its move or deletion to come.
  std::optional<Stamp> ignored{};  ///< This version is not to be worked on again.
  Stamp seen{};                    ///< The file and its companions, at the last look.
  Duration quiet{};                ///< How long they have been so.
  bool may_change = true;          ///< A rewrite would get another run.
  std::string_view rerun{};        ///< Why this is not its first run, if the user is to be told.

  Result result = Result::Open;
  bool has_run = false;
  bool is_absent = false;
  bool is_ahead = false;      ///< It has found a later version than the event tells of.
  bool is_fresh = false;      ///< The version that was found is within one step of the clock.
  bool is_unchanged = false;  ///< It is the one in `ignored`.
  bool is_consumed = false;   ///< The command has taken the file away itself.
  bool is_given_up = false;   ///< It changes during every run, so it gets no more.
  std::string reason{};       ///< Or the step that failed, and the cause; or a dry run's plan.
  Duration wait{};
  std::string awaited{};
  std::unique_ptr<Change> output{};
  std::unique_ptr<Moves> moves{};

  bool has_changed() const { return result == Result::Rewritten || result == Result::Replaced; }

  void give_up(Result how, uint64_t runs) {
    result = how;
    is_given_up = true;
    reason = sys::formatted("it changed during its command {} times in a row",
                            runs == 3 ? "three" : std::to_string(runs));
    if (change.type != FileType::Directory) {
      reason += " (to make a new file from each one, use --output-dir)";
    }
    change.stamp = seen;
  }
};

/// The changes that one job works on: one for -x, a batch for -X, and for plain copies as many as
/// can share a sync. While the job runs, nothing else touches it.
struct WorkItem {
  /// One event's record, for the stdin of -X.
  struct Record {
    size_t task;
    size_t end;  ///< In `text`.
    bool is_addition;
  };

  std::vector<Task> tasks;
  std::vector<Record> records{};
  std::string text{};
  uint64_t attempt = 1;
  bool is_last_attempt = true;

  std::optional<sys::Exit> exit{};  ///< If a command was started.
  Duration took{};
  WallTime ended{};
};

}  // namespace dirwatch::deliver
