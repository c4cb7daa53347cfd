#include "deliver/queue/file_handler.h"

#include <algorithm>

#include "sys/log.h"

namespace dirwatch {
namespace {

using Result = FileRun::Result;

constexpr size_t kMaxReady = 16384;
constexpr uint64_t kMaxChanges = 3;
/// The kernel sends a close a few milliseconds before it drops the writer. For this long the whole
/// queue waits for that, so that files keep their order.
constexpr Duration kClosing = 20ms;
/// What is asked of a changed file whose writers cannot be known, and the longest wait for a look.
constexpr Duration kQuiet = 1s;

}  // namespace

bool FileHandler::has_room() const {
  return lanes_.ready() < kMaxReady && shift_.listener.has_room();
}

void FileHandler::take(Event&& event) {
  if (event.kind == EventKind::ScanEnd) {
    lanes_.add_marker(std::move(event));
    return;
  }
  if (kRemoved.has(event.kind)) given_up_.erase(event.path);
  // An output needs content to be made from.
  if (shift_.actions->output && !event.is_added_file()) event.silent = true;
  if (!lanes_.contains(event.path)) {
    shift_.own_moves.silence(event);
    if (event.silent) {
      shift_.pass_on(std::move(event));
      return;
    }
  }
  lanes_.add(std::move(event), shift_.now);
}

bool FileHandler::may_start() const {
  return shift_.flow <= Flow::Flush && shift_.listener.has_room() &&
         runs_.size() < std::min(shift_.actions->jobs, shift_.remaining);
}

void FileHandler::start() {
  while (may_start() && shift_.now >= stalled_until_) {
    Lane* lane = lanes_.first(shift_.now);
    if (lane == nullptr) break;
    if (lane->events.front().silent || !lane->events.front().is_added_file()) {
      serve(*lane);
    } else if (std::optional<Event> event = inspect(*lane)) {
      launch(*lane, std::move(*event));
    }
  }
  while (const std::optional<Event> marker = lanes_.take_marker()) {
    shift_.pass_on(*marker, shift_.batches.open());
  }
}

/// For an event that has no file to look at.
void FileHandler::serve(Lane& lane) {
  Event& event = lane.events.front();
  shift_.own_moves.silence(event);
  if (!event.silent) {
    launch(lane, event);
    return;
  }
  shift_.pass_on(Event(event));
  advance(lane);
}

std::optional<Event> FileHandler::inspect(Lane& lane) {
  Event event = lane.events.front();
  if (shift_.listener.is_unfinished(event.path)) {
    wait_for_writer(lane);
    return std::nullopt;
  }
  if (event.file_system.is_remote)
    return event;  // A remote mount is not touched from the event loop.

  const sys::Probe probe = look_at(event);
  const Stamp stamp = Stamp::of(probe.info);
  const bool is_file = probe.info.type == FileType::File || probe.info.type == FileType::Symlink;
  const auto given_up = given_up_.find(event.path);
  if ((stamp.known() ? !is_file : sys::is_absent(probe.info.error)) ||
      (given_up != given_up_.end() && given_up->second.same_version(stamp))) {
    advance(lane);
  } else if (probe.writer == sys::Writer::Present) {
    wait_for_writer(lane);
  } else if (probe.writer == sys::Writer::Unknown && !event.stamp.same_version(stamp)) {
    lane.events.front().stamp = stamp;
    lanes_.postpone(lane, shift_.now + kQuiet);
  } else {
    if (stamp.known()) event.type = probe.info.type;
    event.stamp = stamp;
    return event;
  }
  return std::nullopt;
}

void FileHandler::wait_for_writer(Lane& lane) {
  const Duration waited = shift_.now - lane.arrived;
  if (shift_.options.scan_only) {
    advance(lane);  // It is left for the next run.
  } else if (waited < kClosing) {
    stalled_until_ = shift_.now + 1ms;
  } else {
    lanes_.postpone(lane, shift_.now + std::min(waited, kQuiet));
  }
}

void FileHandler::launch(Lane& lane, Event event) {
  const DeliveryOptions& options = shift_.options;
  if (!lane.batch) lane.batch = shift_.batches.join(shift_.now);
  lanes_.set_running(lane);
  const auto work = std::make_shared<FileRun>(
      FileRun{.event = std::move(event),
              .label = std::string(label_of(lane.batch)),
              .attempt = lane.attempts + 1,
              .may_fail = lane.attempts < options.retries,
              .may_change = !options.moves_files() || lane.changes + 1 < kMaxChanges});
  const auto perform = [work, actions = shift_.actions](Worker& worker) {
    work->perform(*actions, worker);
  };
  runs_.push_back(
      {lane, work, std::make_unique<Job>(perform, shift_.wakeup, shift_.command_deadline())});
}

void FileHandler::collect() {
  runs_.remove_if([&](Run& run) {
    run.job->step(shift_.now);
    if (!run.job->done()) return false;
    conclude(run.lane, *run.work);
    return true;
  });
}

void FileHandler::conclude(Lane& lane, FileRun& run) {
  lane.changes = run.result == Result::Changed ? lane.changes + 1 : 0;
  switch (run.result) {
    case Result::Done:
    case Result::FailedForGood: finish(lane, run); break;
    case Result::Vanished: advance(lane); break;
    case Result::Changed:
    case Result::Cancelled: lanes_.postpone(lane, shift_.now); break;
    case Result::Unready:
      lane.events.front().stamp = run.event.stamp;
      lanes_.postpone(lane, shift_.now + kQuiet);
      break;
    case Result::Failed: {
      const Duration delay = doubled(shift_.options.retry_delay, lane.attempts++);
      sys::log("failed on {}: {}; trying again in {:g}s", run.event.path, run.problem,
               in_seconds(delay));
      lanes_.postpone(lane, shift_.now + delay);
    }
  }
}

void FileHandler::finish(Lane& lane, FileRun& run) {
  Event& event = run.event;
  --shift_.remaining;
  if (run.result != Result::Done) {
    sys::log("failed on {}: {}", event.path, run.problem);
    ++shift_.failed;
    event.silent = true;
    if (!run.moved && event.is_added_file()) shift_.listener.on_failed(event);
    if (!run.may_change && !run.moved) given_up_[event.path] = event.stamp;
  }
  if (!run.moved && event.stamp.modified_within(kStampTick, run.started)) {
    event.stamp = lane.events.front().stamp;  // A write within that tick would go unnoticed.
  }
  shift_.conclude(event, run.result == Result::Done, run.moved, lane.batch, run.problem,
                  run.output);
  advance(lane);
}

/// Silent events need no job, so they do not wait for one.
void FileHandler::advance(Lane& lane) {
  while (lanes_.advance(lane, shift_.now) && lane.events.front().silent) {
    shift_.own_moves.silence(lane.events.front());
    shift_.pass_on(Event(lane.events.front()));
  }
}

Instant FileHandler::next_step() const {
  Instant next = kNever;
  if (may_start())
    next = std::max(stalled_until_, lanes_.ready() > 0 ? Instant{} : lanes_.next_due());
  for (const Run& run : runs_) next = std::min(next, run.job->next_step());
  return next;
}

void FileHandler::cancel(Duration grace) {
  for (const Run& run : runs_) run.job->cancel(shift_.now, grace);
}

}  // namespace dirwatch
