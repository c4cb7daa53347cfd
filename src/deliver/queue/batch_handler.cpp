#include "deliver/queue/batch_handler.h"

#include <sys/mman.h>

#include <algorithm>

#include "sys/error.h"
#include "sys/log.h"

namespace dirwatch {
namespace {

/// With no other rule, a batch closes after this long without an event.
constexpr Duration kLull = 100ms;

}  // namespace

/// The records are in a file, not a pipe, so a command need not read them.
void BatchHandler::Work::perform(const Actions& actions, Worker& worker) {
  if (actions.done || actions.failed) take_in_mtimes();
  sys::Launch launch = actions.batch_command.value();
  launch.variables = run_variables(label, ++attempts);
  const sys::Fd input(::memfd_create("batch", MFD_CLOEXEC));
  launch.input = input.get();
  if (input && sys::write_all(input.get(), records) && ::lseek(input.get(), 0, SEEK_SET) == 0) {
    problem = worker.run(launch);
  } else {
    problem = "its input cannot be stored: " + sys::describe(errno);
  }
  moved.assign(events.size(), false);
  const std::optional<Destination>& destination = problem ? actions.failed : actions.done;
  if (destination && !(problem && has_retries)) move_files(*destination, worker);
}

/// An mtime that was set after the close brings no new event, so it must not count as a change.
void BatchHandler::Work::take_in_mtimes() {
  for (Event& event : events) {
    if (event.silent || !event.is_added_file()) continue;
    const Stamp stamp = Stamp::of(sys::stat_path(event.path, event.follow()), event.file_system);
    if (stamp.same_but_for_mtime(event.stamp)) event.stamp = stamp;
  }
}

/// A file that has changed stays, and its new event puts it in a later batch.
void BatchHandler::Work::move_files(const Destination& destination, const Worker& worker) {
  for (size_t i = 0; i < events.size() && !worker.cancelled(); ++i) {
    if (events[i].silent || !events[i].is_added_file()) continue;
    try {
      moved[i] = destination.take(events[i], worker) == Condition::Same;
    } catch (const std::exception& error) {
      sys::log("failed on {}: {}", events[i].path, error.what());
      ++unmovable;
    }
  }
}

bool BatchHandler::has_room() const {
  return waiting_.size() < BatchOptions::kLargestForCommand && shift_.listener.has_room();
}

void BatchHandler::take(Event&& event) {
  if (!work_) shift_.own_moves.silence(event);
  if (event.is_for_user()) {
    if (waiting_for_user_++ == 0) first_arrival_ = shift_.now;
    last_arrival_ = shift_.now;
  } else if (!work_ && waiting_.empty()) {
    pass_on(std::move(event));
    return;
  }
  waiting_.push_back(std::move(event));
}

uint64_t BatchHandler::full_size() const {
  return std::min(shift_.options.batches.count.value_or(BatchOptions::kLargestForCommand),
                  shift_.remaining);
}

Instant BatchHandler::starts_at() const {
  if (job_ || closed_ || shift_.failure || shift_.flow == Flow::Hold) return kNever;
  if (work_) return shift_.flow == Flow::Close ? shift_.now : retry_at_;
  if (waiting_for_user_ == 0 || shift_.remaining == 0) return kNever;
  if (waiting_for_user_ >= full_size() || waiting_.size() >= BatchOptions::kLargestForCommand ||
      shift_.flow != Flow::Open) {
    return shift_.now;
  }
  const BatchOptions& batches = shift_.options.batches;
  if (batches.duration) return first_arrival_ + *batches.duration;
  return batches.count ? kNever : last_arrival_ + kLull;
}

void BatchHandler::start() {
  if (shift_.now < starts_at()) return;
  if (!work_) gather();
  closed_ = shift_.flow == Flow::Close;
  work_->has_retries = work_->attempts < shift_.options.retries;
  const auto perform = [work = work_, actions = shift_.actions](Worker& worker) {
    work->perform(*actions, worker);
  };
  job_ = std::make_unique<Job>(perform, shift_.wakeup, shift_.command_deadline());
}

void BatchHandler::gather() {
  batch_ = shift_.batches.make();
  work_ = std::make_shared<Work>();
  work_->label = *batch_;
  for (; !waiting_.empty(); waiting_.pop_front()) {
    if (waiting_.front().is_for_user()) {
      if (work_->size == full_size()) break;
      ++work_->size;
      formatter_.append(work_->records, waiting_.front(), work_->label);
    }
    work_->events.push_back(std::move(waiting_.front()));
  }
  waiting_for_user_ -= work_->size;
}

void BatchHandler::collect() {
  if (!job_) return;
  job_->step(shift_.now);
  if (!job_->done()) return;
  const bool cancelled = std::exchange(job_, nullptr)->cancelled();
  if (!work_->problem) {
    conclude();
    return;
  }
  if (cancelled) return;
  const std::string message = sys::formatted("failed on batch {} of {}: {}: {}", work_->label,
                                             sys::counted(work_->size, "event"),
                                             shift_.options.exec_batch.front(), *work_->problem);
  if (work_->has_retries && !closed_) {
    const Duration delay = doubled(shift_.options.retry_delay, work_->attempts - 1);
    sys::log("{}; trying again in {:g}s", message, in_seconds(delay));
    retry_at_ = shift_.now + delay;
  } else if (shift_.options.keeps_state()) {
    give_up_on_moved_files();
    shift_.failure = message;
  } else {
    sys::log_line(message);
    shift_.failed += work_->size;
    conclude();
  }
}

void BatchHandler::conclude() {
  const std::shared_ptr<Work> work = std::exchange(work_, nullptr);
  shift_.remaining -= work->size;
  shift_.failed += work->unmovable;
  for (size_t i = 0; i < work->events.size(); ++i) {
    Event& event = work->events[i];
    if (work->problem && !work->moved[i] && event.is_added_file()) shift_.listener.on_failed(event);
    if (!event.is_for_user()) {
      pass_on(std::move(event));
    } else {
      shift_.conclude(event, !work->problem, work->moved[i], batch_, work->problem.value_or(""));
    }
  }
  batch_.reset();
  if (shift_.options.moves_files()) {
    for (Event& event : std::exchange(waiting_, {})) {
      shift_.own_moves.silence(event);
      if (!shift_.own_moves.outdate(event)) waiting_.push_back(std::move(event));
    }
    waiting_for_user_ = static_cast<size_t>(std::ranges::count_if(waiting_, &Event::is_for_user));
  }
  for (; !waiting_.empty() && !waiting_.front().is_for_user(); waiting_.pop_front()) {
    pass_on(std::move(waiting_.front()));
  }
}

/// The reset will find the other files of a failed batch again, but not these.
void BatchHandler::give_up_on_moved_files() {
  for (size_t i = 0; i < work_->events.size(); ++i) {
    if (!work_->moved[i]) continue;
    shift_.conclude(work_->events[i], false, true, batch_, work_->problem.value_or(""));
    ++shift_.failed;
  }
}

Instant BatchHandler::next_step() const {
  return job_ ? job_->next_step() : starts_at();
}

void BatchHandler::cancel(Duration grace) {
  closed_ = true;
  if (job_) job_->cancel(shift_.now, grace);
}

}  // namespace dirwatch
