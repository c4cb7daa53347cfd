#include "deliver/queue/file_run.h"

#include "sys/error.h"

namespace dirwatch {

void FileRun::perform(Actions& actions, Worker& worker) {
  try {
    if (event.is_added_file()) {
      result = handle_file(actions, worker);
    } else {
      run_command(actions, worker);
      result = problem.empty() ? Result::Done : failure();
    }
  } catch (const std::exception& error) {
    // The fault is not the command's: a full disk, say. The file stays where it is.
    problem = error.what();
    result = condition_of(event) == Condition::Gone ? Result::Vanished : failure();
  }
  if (worker.cancelled() && result != Result::Done && !moved) result = Result::Cancelled;
}

FileRun::Result FileRun::handle_file(Actions& actions, Worker& worker) {
  if (event.file_system.is_remote) {
    const sys::FileInfo info = look_at(event).info;
    if (sys::is_absent(info.error)) return Result::Vanished;
    const Stamp expected = std::exchange(event.stamp, Stamp::of(info, event.file_system));
    if (info.error == 0 && !expected.same_version(event.stamp)) return Result::Unready;
  }
  std::unique_ptr<Partial> content;
  if (actions.output) {
    content = make_output(actions, worker);
  } else {
    run_command(actions, worker);
  }
  if (worker.cancelled() && !problem.empty()) return Result::Cancelled;
  if ((content || actions.done || actions.failed) && condition_of(event) == Condition::Changed) {
    return on_change(actions, worker);
  }
  if (!problem.empty()) {
    return may_fail ? Result::Failed : move_to(actions.failed, worker, Result::FailedForGood);
  }
  if (content) output = actions.output.value().publish(*content, event, label);
  may_fail = false;  // The work is done, and a move that fails must not repeat it.
  return move_to(actions.done, worker, Result::Done);
}

std::unique_ptr<Partial> FileRun::make_output(Actions& actions, Worker& worker) {
  const Destination& destination = actions.output.value().destination();
  std::unique_ptr<Partial> content = destination.make_partial(actions.command ? 0666 : 0600);
  if (actions.command) {
    run_command(actions, worker, open_source(event).get(), content->fd());
    content->check_for_room();
  } else {
    copy_source(event, *content, worker);
  }
  return content;
}

void FileRun::run_command(const Actions& actions, Worker& worker, int from, int to) {
  if (!actions.command) return;
  sys::Launch launch = actions.command->launch_for(event, label, attempt, actions.nanoseconds);
  launch.input = from;
  launch.output = to;
  if (const auto fault = worker.run(launch)) {
    problem = sys::formatted("{}: {}", launch.arguments.front(), *fault);
  }
}

FileRun::Result FileRun::move_to(const std::optional<Destination>& destination,
                                 const Worker& worker, Result then) {
  if (!destination) return then;
  const Condition condition = destination->take(event, worker);
  moved = condition == Condition::Same;
  return condition == Condition::Changed ? Result::Changed : then;
}

FileRun::Result FileRun::on_change(const Actions& actions, const Worker& worker) {
  if (may_change) return Result::Changed;
  problem =
      "it changed during its command three times in a row"
      " (to make a new file from each one, use --output-dir)";
  may_fail = false;
  event.stamp = Stamp::of(look_at(event).info, event.file_system);
  move_to(actions.failed, worker, Result::FailedForGood);
  return Result::FailedForGood;
}

}  // namespace dirwatch
