#pragma once

#include <unordered_map>

#include "deliver/queue/actions.h"
#include "deliver/records/output.h"

namespace dirwatch {

enum class Flow : uint8_t {
  Open,
  Flush,  ///< No more events will come, so no batch waits to be filled.
  Hold,   ///< No command starts.
  Close,  ///< The run is ending. No command starts, but for one last batch.
};

/// Something that delivery cannot get past by itself.
struct Failure {
  enum class Kind : uint8_t {
    Fatal,
    Write,    ///< To the output file or the state. A reset may cure it.
    Command,  ///< A batch command's, or a wait that ran out. A reset may cure it.
  };

  Kind kind;
  std::string message;
};

/// The files that dirwatch has moved away, until the watcher has noticed.
class OwnMoves {
 public:
  void note(const Event& file) { moved_[file.path] = file.stamp; }

  /// Whether the event adds the very version of a file that has since been moved.
  bool outdate(const Event& event) const {
    const auto move = moved_.find(event.path);
    return event.is_added_file() && move != moved_.end() && event.stamp.same_version(move->second);
  }

  /// Makes the event silent if it is the removal that such a move caused.
  void silence(Event& event) {
    if (moved_.empty() || !kRemoved.has(event.kind)) return;
    const auto move = moved_.extract(event.path);
    if (move && (!event.stamp.known() || event.stamp.same_but_for_mtime(move.mapped()))) {
      event.silent = true;
    }
  }

 private:
  std::unordered_map<std::string, Stamp> moved_;
};

/// What a handler works with. A reset makes a new one.
struct Shift {
  const DeliveryOptions& options;
  DeliveryListener& listener;
  std::shared_ptr<Actions> actions;
  std::shared_ptr<const sys::Wakeup> wakeup;
  Output output;
  Batches batches;
  uint64_t remaining;  ///< Events, until the count is met.

  Instant now{};
  Flow flow = Flow::Open;
  OwnMoves own_moves{};
  uint64_t failed = 0;
  std::optional<Failure> failure{};

  /// When a command that starts now is out of time.
  Instant command_deadline() const {
    return options.exec_timeout ? now + *options.exec_timeout : kNever;
  }

  /// Has the state forget a file that was moved away.
  void note_move(Event& file) {
    if (listener.on_moved(file)) own_moves.note(file);
    file.kind = EventKind::Deleted;
  }
};

/// Does with each event what the options ask, and then passes it to the output.
class Handler {
 public:
  virtual ~Handler() = default;

  virtual bool has_room() const = 0;
  virtual void take(Event&& event) = 0;
  /// Takes in the results of finished jobs, and signals those that are out of time.
  virtual void collect() {}
  /// Starts the jobs that are due.
  virtual void start() {}
  virtual Instant next_step() const { return kNever; }
  /// Ends the running jobs; their events stay owed.
  virtual void cancel(Duration /*grace*/) {}

  /// The events for the user that it has and is not done with.
  virtual size_t queued() const { return 0; }
  virtual bool running() const { return false; }
  /// Whether it has work that needs no further event to go ahead.
  virtual bool busy() const { return false; }
};

}  // namespace dirwatch
