#pragma once

#include <unordered_map>

#include "deliver/event.h"
#include "deliver/queue/actions.h"
#include "deliver/queue/batches.h"

namespace dirwatch {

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
  std::shared_ptr<sys::Executor> wakeup;
  Batches batches;
  uint64_t remaining;  ///< Events, until the count is met.

  Instant now{};
  Flow flow = Flow::Open;
  OwnMoves own_moves{};
  uint64_t failed = 0;
  std::optional<std::string> failure{};

  /// When a command that starts now is out of time.
  Instant command_deadline() const {
    return options.exec_timeout ? now + *options.exec_timeout : kNever;
  }

  void pass_on(Event event, const Batch& batch = {}) {
    if (event.kind == EventKind::ScanEnd) return listener.on_scan_end(std::string(label_of(batch)));
    using enum Receipt::Outcome;
    const auto outcome = event.kind == EventKind::Restamp ? Retimed : event.silent ? Noted : Done;
    listener.on_receipt({.change = std::move(event),
                         .outcome = outcome,
                         .former_mtime = event.former_mtime,
                         .batch = std::string(label_of(batch))});
  }

  void conclude(const Event& file, bool done, bool moved, const Batch& batch, std::string error,
                std::optional<Change> output = {}) {
    if (moved && listener.on_moved(file)) own_moves.note(file);
    listener.on_receipt({.change = file,
                         .outcome = done ? Receipt::Outcome::Done : Receipt::Outcome::Failed,
                         .source = moved ? Receipt::Source::Taken : Receipt::Source::Stays,
                         .batch = std::string(label_of(batch)),
                         .attempts = 1,
                         .error = std::move(error),
                         .output = std::move(output)});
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
