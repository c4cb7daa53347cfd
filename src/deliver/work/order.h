#pragma once

#include <variant>

#include "deliver/files/hidden_set.h"
#include "sys/process.h"

namespace dirwatch::deliver {

/// A version whose command is over, and which lacks only its move or deletion.
struct Handled {
  Stamp stamp;
  std::string failure{};           ///< How its command failed; empty if that succeeded.
  std::optional<Change> output{};  ///< What --output-dir has made of it.
  std::string seal{};              ///< The path of the seal that tells other dirwatches.
  bool is_folder = false;
  /// The mtime that the watcher knows it by, since a job may have found a later one.
  WallTime reported_mtime{};
  /// A companion of its own that is written from then on is not the one that its command has seen.
  WallTime outdated_from = WallTime::max();
};

/// A version that needs no further run, though an event for it may be still to come.
struct Settled {
  Stamp stamp;
  /// If given, a file with that stamp and another ctime may have been rewritten with `cp -p`.
  std::optional<WallTime> ctime{};
};

/// What the event loop asks a job to do for one path. The job does not change it.
struct Order {
  Change file;
  std::string label{};
  std::vector<Companions::Companion> companions{};
  bool needs_companions = true;  ///< If not, it has had them, and goes ahead with any that remain.
  std::shared_ptr<const Handled> handled{};
  std::optional<Settled> settled{};
  Stamp finished{};         ///< A version that is being retried, and has sat out its waits before.
  Stamp seen{};             ///< The file and its companions, at the last look.
  Duration quiet{};         ///< How long they have been so.
  std::string_view news{};  ///< Why it is run again, if the user is to be told.
};

/// What a job has found and done for one order. queue/decision says what follows from it.
struct Report {
  /// Nothing has stopped the job so far. No report is left so.
  struct Open {};

  /// There was nothing to do.
  struct Skipped {
    enum class Why : uint8_t { Unwanted, Absent, Settled };
    Why why;
    std::string reason;
  };

  /// It is worth another look after `wait`.
  struct Unready {
    enum class Span : uint8_t {
      Moment,
      Long,
      Finite,  ///< It may take long, but it ends without anybody's doing.
    };
    Span span;
    std::string reason;
    Duration wait;
  };

  /// It waits for a companion to come, or for a blocker to go.
  struct Incomplete {
    std::string reason;
    std::string awaited;
    bool is_watched;  ///< An event will tell of that.
  };

  struct Done {
    bool has_changed = false;  ///< During a command that neither moves nor makes a file.
    std::vector<CompanionUse> uses{};
    std::string plan{};  ///< In a dry run, what would have been done.
  };

  /// It was written or replaced during its command, so nothing was published or moved.
  struct Changed {
    bool was_replaced;
    bool has_succeeded;  ///< The command has, on the version before.
  };

  /// The file is to blame, so after its last try it is set aside.
  struct Failed {
    enum class Cause : uint8_t {
      Command,
      NotNow,   ///< The exit status is one of --retry-on.
      Refusal,  ///< It must not be handed to the command.
    };
    Cause cause;
    std::string error;
  };

  /// dirwatch could not do its part, so the file stays where it is.
  struct Troubled {
    enum class Cause : uint8_t {
      Disk,      ///< A source or destination has failed, which may pass.
      Shortage,  ///< Of processes, descriptors or memory.
      Setup,     ///< Only a person can mend it.
    };
    Cause cause;
    std::string error;
    std::shared_ptr<const Handled> handled{};  ///< Set if all but the move or deletion is done.
  };

  struct Cancelled {};

  using Ending =
      std::variant<Open, Skipped, Unready, Incomplete, Done, Changed, Failed, Troubled, Cancelled>;

  enum class Whereabouts : uint8_t {
    InPlace,
    Taken,     ///< dirwatch has moved or deleted it.
    Consumed,  ///< Its command has.
  };

  Ending ending{};
  Change file{};  ///< The version that the job has found.
  Stamp seen{};   ///< At the last look.
  /// The ctime of a version for which an event may be still to come.
  std::optional<WallTime> ahead{};
  bool has_run = false;
  Whereabouts whereabouts = Whereabouts::InPlace;
  std::unique_ptr<Change> output{};
  std::unique_ptr<Moves> moves{};

  template <typename Kind>
  const Kind* as() const {
    return std::get_if<Kind>(&ending);
  }
};

/// The orders of one job: one for -x, a batch for -X, and for plain copies as many as can share a
/// sync. While the job runs, nothing else touches it.
struct WorkItem {
  /// One event's record, for the stdin of -X.
  struct Record {
    size_t order;
    size_t end;  ///< In `text`.
  };

  std::vector<Order> orders{};
  std::vector<Report> reports{};  ///< One for each order. The job works on those that are Open.
  std::vector<Record> records{};
  std::string text{};
  uint64_t attempt = 1;
  bool is_last_attempt = true;
  bool leaves_lock_file = false;  ///< Beside its last file, since the next job is for there too.

  std::optional<sys::Exit> exit{};  ///< If a command was started.
  Duration took{};
  WallTime ended{};
};

}  // namespace dirwatch::deliver
