#include "deliver/queue/decision.h"

#include <algorithm>
#include <utility>

#include "deliver/exec/loop_guard.h"
#include "model/finished.h"
#include "sys/error.h"
#include "sys/log.h"

namespace dirwatch::deliver {
namespace {

using Outcome = Receipt::Outcome;
using Step = Decision::Step;
using Whereabouts = Report::Whereabouts;

/// What is tried again without a limit is tried at least this often.
constexpr Duration kLongestPause = 1min;
/// A single scan cannot wait for ever for a file that keeps changing.
constexpr uint64_t kMostLooks = 4;
/// A command that writes its own file cannot be told from a sender whose next version comes during
/// each run. So the file is given up only after so many such runs in a row, and is not set aside.
constexpr uint64_t kMostChanges = 30;

/// Where a command that writes its own file should put its result.
std::string_view place_for_result(const Change& file, const DeliveryOptions& options) {
  if (file.type == FileType::Directory) return "put the result outside the folder";
  const bool may_filter = options.exec_batch.empty() && !options.sets.folders;
  return may_filter ? "use --output-dir for the result" : "put the result outside the PATH";
}

/// Each overload is the rule for one way in which a job can end.
struct Rules {
  Decision& next;
  PathRecord& record;
  const Report& report;
  const DeliveryOptions& options;
  const Moment& moment;

  void operator()(const Report::Open& /*open*/) { sys::ensure(false, "a job ends each report"); }

  void operator()(const Report::Cancelled& /*cancelled*/) { wait(Step::Wait, "", 0s); }

  void operator()(const Report::Skipped& skipped) {
    const bool is_settled = skipped.why == Report::Skipped::Why::Settled;
    sys::trace("skipping {}: it {}", report.file.path, skipped.reason);
    finish(Outcome::Skipped);
    record.was_missed = !is_settled;
    if (!is_settled) record.settled.reset();
  }

  void operator()(const Report::Unready& unready) {
    using enum Report::Unready::Span;
    const uint64_t looks = unready.span == Moment ? ++record.tries.looks : 0;
    if (options.scan_only && (unready.span == Long || looks > kMostLooks)) {
      sys::trace("leaving {} for the next run: it {}", report.file.path, unready.reason);
      return finish(Outcome::Skipped);
    }
    wait(Step::Wait, unready.reason, unready.wait);
    // Each look at a folder reads all of it, so its events do not bring the next one forward.
    const bool is_folder = report.file.type == FileType::Directory;
    record.earliest = moment.now + (is_folder ? unready.wait : kFirstLook);
  }

  void operator()(const Report::Incomplete& incomplete) {
    wait(Step::Park, incomplete.reason, moment.look_interval);
    if (incomplete.is_watched || options.scan_only) next.due = kNever;
  }

  void operator()(const Report::Done& done) {
    // A notice has run no version, so what is known of the last one still holds.
    if (report.file.is_notice()) return finish(Outcome::Done);
    const bool stays = report.whereabouts == Whereabouts::InPlace;
    const bool has_changed = report.has_run && stays && (done.has_changed || moment.has_news);
    if (!has_changed) {
      record.changes = {};
    } else if (!bears_change("it was written during its command")) {
      return give_up();
    }
    finish(Outcome::Done);
    const std::optional<WallTime> ahead = std::exchange(record.ahead, std::nullopt);
    record.settled.reset();
    if (stays && ahead) record.settled = {report.file.stamp, ahead};
    if (stays && report.file.type == FileType::Directory) record.settled = {report.file.stamp};
  }

  /// The version that is there now has had no run, so it gets one, after a pause that grows.
  void operator()(const Report::Changed& changed) {
    record.handled.reset();
    record.finished = {};
    if (!bears_change(changed.was_replaced ? "another file has taken its name"
                                           : "it changed during its command")) {
      return give_up();
    }
    record.tries = {};
    if (!options.exec_batch.empty() && changed.has_succeeded) {
      // The batch has done its work, and the file joins a later one.
      finish(Outcome::Done);
      next.fate = Receipt::Fate::Changed;
      return;
    }
    const Instant earliest = record.earliest;
    wait(Step::Wait, "has changed during its command", earliest - moment.now);
    record.earliest = earliest;
  }

  void operator()(const Report::Failed& failed) {
    using enum Report::Failed::Cause;
    const bool may_go_on = report.whereabouts != Whereabouts::Taken && !moment.is_closed;
    if (failed.cause == NotNow && may_go_on && !options.scan_only) {
      retry(Step::Retry, failed.error, std::min(pause(record.tries.attempts++), kLongestPause));
      record.tries.is_not_now = true;
    } else if (failed.cause == Command && may_go_on && has_retries()) {
      ++record.tries.attempts;
      retry(Step::Retry, failed.error, pause(record.tries.failures++));
    } else {
      fail(failed.error);
      if (failed.cause == NotNow && options.scan_only)
        next.warning += "; it is left for the next run";
    }
  }

  /// This is where a file ends up whose command has succeeded and whose move has failed, with the
  /// cause Disk. It stays under its name and is listed as a failure. `handled` keeps any later job
  /// from running the command again, and the seal that the job has left does so for other runs.
  ///
  /// The move is tried again as often as --retries says, or until the run is ending. Then the file
  /// gets its receipt as failed, which makes the exit status 3. A single scan leaves it to the next
  /// run. Otherwise the move is still tried, at most a minute apart, and a success undoes all that.
  void operator()(const Report::Troubled& trouble) {
    using enum Report::Troubled::Cause;
    if (trouble.handled) record.handled = trouble.handled;
    const bool is_hopeless = options.scan_only && moment.is_exhausted;
    if (trouble.cause == Shortage && !is_hopeless) {
      wait(Step::Wait, trouble.error, 0s);
    } else if (has_retries() && !record.relapse && !moment.is_closed) {
      if (!record.handled) ++record.tries.attempts;
      retry(Step::Wait, trouble.error, std::min(pause(record.tries.failures++), kLongestPause));
    } else {
      const std::shared_ptr<const Handled> handled = record.handled;
      trouble.cause == Disk && !options.scan_only ? relapse(trouble.error) : fail(trouble.error);
      record.handled = handled;
    }
    if (record.handled && record.handled->failure.empty()) {
      next.fate = Receipt::Fate::Stuck;
      next.error = trouble.error;
    }
  }

 private:
  bool has_retries() const { return record.tries.failures < options.retries; }
  Duration pause(uint64_t earlier) const { return doubled(options.retry_delay, earlier); }

  void wait(Step step, std::string reason, Duration time) {
    next.step = step;
    next.due = moment.now + time;
    record.earliest = moment.now;
    if (record.reason == reason) return;
    sys::trace("{} {}", report.file.path, reason);
    record.waiting_since = moment.now;
    record.reason = std::move(reason);
  }

  void retry(Step step, const std::string& error, Duration time) {
    wait(step, "is to be tried again, after: " + error, time);
    next.warning = sys::formatted("{}; trying again in {:g}s", error, in_seconds(time));
    record.tries.is_not_now = false;
    record.changes.why = {};
  }

  void finish(Outcome outcome) {
    next.outcome = outcome;
    next.counts = !record.relapse && outcome != Outcome::Skipped;
    const bool is_forgotten = report.whereabouts == Whereabouts::Consumed &&
                              options.forgets_consumed && outcome == Outcome::Done;
    if (report.whereabouts == Whereabouts::Taken || is_forgotten) next.fate = Receipt::Fate::Taken;
    record.tries = {};
    record.reason.clear();
    record.handled.reset();
    record.relapse.reset();
    record.finished = {};
    record.needs_companions = true;
    record.was_missed = false;
  }

  void fail(const std::string& error) {
    finish(Outcome::Failed);
    record.changes = {};
    next.error = next.warning = error;
  }

  /// For a trouble that may pass. Only its first time gets a line and a receipt.
  void relapse(const std::string& error) {
    const uint64_t count = record.relapse ? record.relapse->count + 1 : 0;
    if (record.relapse) {
      finish(Outcome::Skipped);
      record.changes = {};
      next.error = error;
    } else {
      fail(error);
      next.warning += "; that is tried again until it works";
    }
    const Instant due = moment.now + std::clamp<Duration>(pause(count), 10ms, kLongestPause);
    record.relapse =
        std::make_shared<PathRecord::Relapse>(PathRecord::Relapse{report.file, count, due});
  }

  /// Counts a run during which the file has changed. Returns whether it may have another.
  bool bears_change(std::string_view why) {
    // A batch that leaves its files in place is the LoopGuard's business, so its count stays at 1.
    const bool is_limited = options.exec_batch.empty() || options.takes_files();
    const uint64_t count = is_limited ? record.changes.count + 1 : 1;
    record.changes = {count, is_limited && count < kSuspectRuns ? why : "", moment.ended};
    record.earliest = moment.now + loop_pause(count);
    return count < (options.scan_only ? kSuspectRuns : kMostChanges);
  }

  /// The file seems to change itself, so its last change must not start it again.
  void give_up() {
    const uint64_t count = record.changes.count;
    fail(sys::formatted(
        "it changed during its command {} times in a row (if the command writes it, {})",
        count == 3 ? "three" : std::to_string(count), place_for_result(report.file, options)));
    record.settled = {report.seen};
  }
};

}  // namespace

Decision decide(PathRecord& record, const Report& report, const DeliveryOptions& options,
                const Moment& moment) {
  if (!std::exchange(record.seen, report.seen).same_version(report.seen)) {
    record.seen_since = moment.now;
  }
  if (!record.finished.same_version(report.file.stamp)) record.finished = {};
  if (report.ahead) record.ahead = report.ahead;
  const std::optional<Change>& returned = report.moves ? report.moves->returned : std::nullopt;
  if (returned && returned->path == report.file.path) {
    record.departure = {returned->stamp, true};
  } else if (report.whereabouts == Whereabouts::Taken && options.events.overlaps(kRemoved) &&
             report.file.type != FileType::Directory) {
    record.departure = {report.file.stamp};
  }
  Decision next;
  std::visit(Rules{next, record, report, options, moment}, report.ending);
  return next;
}

Receipt::Outcome hear(PathRecord& record, const Entry& event, Instant now) {
  const Change& change = event.change;
  const Stamp& stamp = change.stamp;
  const auto restamp_handled = [&](const Stamp& to) {
    Handled copy = *record.handled;
    copy.stamp = to;
    copy.reported_mtime = to.mtime;
    record.handled = std::make_shared<Handled>(std::move(copy));
  };

  if (change.is_notice()) return event.outcome;
  if (event.outcome == Outcome::Retimed) {
    const Handled* it = record.handled.get();
    if (it != nullptr && it->stamp.same_but_for_mtime(stamp) &&
        (event.former_mtime == it->stamp.mtime || event.former_mtime == it->reported_mtime)) {
      restamp_handled(stamp);
    }
    return event.outcome;
  }
  const std::optional<PathRecord::Departure> departure = std::exchange(record.departure, {});
  if (kRemoved.has(change.kind)) {
    const bool is_own = departure && (!stamp.known() || !departure->stamp.known() ||
                                      stamp.same_but_for_mtime(departure->stamp));
    if (is_own) return departure->comes_back ? Outcome::Skipped : Outcome::Noted;
    record.settled.reset();
    // Its run takes the place of the next try at the move, so a file that comes back is news.
    if (record.handled && event.outcome == Outcome::Done) restamp_handled({});
    return event.outcome;
  }
  // The event for the version that dirwatch has taken can come before the one for its removal.
  if (departure && (!stamp.known() || stamp.same_but_for_mtime(departure->stamp))) {
    record.departure = departure;
  }

  // Each try at a move renames the file and back. A close shows a write, whatever the stamp says.
  const bool is_unmoved = record.handled && record.handled->stamp.known() &&
                          record.handled->is_folder == (change.type == FileType::Directory) &&
                          change.kind != EventKind::CloseWrite &&
                          (!stamp.known() || stamp.same_version(record.handled->stamp));
  if (is_unmoved) return record.relapse || record.awaits_retry() ? Outcome::Skipped : event.outcome;
  if (event.outcome != Outcome::Done) return event.outcome;
  if (record.handled && change.kind == EventKind::CloseWrite) restamp_handled({});
  if (change.kind == EventKind::CloseWrite) record.finished = {};
  record.tries = {};
  record.relapse.reset();
  record.ahead.reset();
  // It has changed while no command ran, so the command is not what changes it.
  if (record.changes.count > 0 && change.time > record.changes.ended && stamp.known() &&
      !stamp.same_version(record.seen) && stamp.mtime >= record.changes.ended) {
    record.changes = {};
    record.earliest = std::min(record.earliest, now);
  }
  return event.outcome;
}

void forgive(PathRecord& record, const Stamp& finished, bool needs_companions) {
  record.finished = finished;
  record.settled.reset();
  record.changes = {};
  record.earliest = {};
  record.needs_companions = record.needs_companions && needs_companions;
  if (record.handled && !record.handled->failure.empty()) record.handled.reset();
  if (record.relapse) *record.relapse = {record.relapse->file, 0, {}};
}

std::string loop_warning(const Change& file, const DeliveryOptions& options) {
  return sys::formatted(
      "{} changes during every run; if the command writes it or opens it for writing, that is a "
      "loop: have it only read, and {}",
      file.path, place_for_result(file, options));
}

void instruct(Order& order, const PathRecord& record, Instant now) {
  order.needs_companions = record.needs_companions;
  order.handled = record.handled;
  order.settled = record.settled;
  order.finished = record.finished;
  order.seen = record.seen;
  order.quiet = now - record.seen_since;
  order.news = record.changes.why;
}

/// A poll may be long in seeing a version that a job has found first, and a file that changed
/// during its run may have to sit out a wait before its event.
std::optional<Duration> PathRecord::life() const {
  if (handled || relapse || (settled && !settled->ctime)) return std::nullopt;
  if (settled || departure || !needs_companions) return 1h;
  if (changes.count > 0) return 1min;
  return was_missed ? 10s : 0s;
}

}  // namespace dirwatch::deliver
