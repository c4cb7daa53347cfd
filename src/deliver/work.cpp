#include "deliver/work.h"

#include <algorithm>
#include <utility>

#include "deliver/check.h"
#include "deliver/files/capture.h"
#include "deliver/plan.h"
#include "deliver/publisher.h"
#include "deliver/queue/reruns.h"
#include "sys/log.h"

namespace dirwatch::deliver {
namespace {

using Result = Task::Result;

/// The user's inotify watches are limited, and the watcher needs them more.
constexpr size_t kMaxWatchedTasks = 1024;

constexpr std::string_view kOutput = "the output";

bool is_shortage(int error) {
  return error == EAGAIN || sys::is_shortage(error);
}

class Attempt {
 public:
  Attempt(WorkItem& item, Actions& actions, Worker& worker)
      : item_(item),
        actions_(actions),
        options_(actions.options),
        files_(*actions.system.files),
        worker_(worker),
        resolver_(actions.resolver()),
        held_(item.tasks.size()) {}

  void perform() {
    const WallTime began = files_.now();
    for_each(Result::Open, &Attempt::prepare);
    if (options_.dry_run) return for_each(Result::Open, &Attempt::plan);
    tell_of_runs();
    if (actions_.batch_command) {
      run_batch();
    } else {
      for_each(Result::Open, &Attempt::run, kOutput);
    }
    for_each(Result::Open, &Attempt::verify);
    for_each(Result::Failed, &Attempt::verify);
    if (actions_.output) {
      // All are synced, then all are named, and then each directory is synced once.
      for_each(Result::Open, &Attempt::sync_content, kOutput);
      for_each(Result::Open, &Attempt::publish, kOutput);
      for_each(Result::Open, &Attempt::sync_name, kOutput);
    }
    for_each(Result::Failed, &Attempt::set_aside, "the move");
    for_each(Result::Open, &Attempt::finish, options_.delete_done ? "the deletion" : "the move");
    for_each(Result::Unmoved, &Attempt::confirm_handled);
    for_each(Result::Shortage, &Attempt::confirm_handled);
    item_.ended = files_.now();
    item_.took = item_.ended - began;
  }

 private:
  struct Held : Checked {
    Stamp handled_before;  ///< By an earlier attempt, whose move failed.
    std::unique_ptr<TemporaryFile> content;
  };

  /// Takes each task that has come so far through one step. What a step throws is dirwatch's
  /// trouble and not the file's.
  void for_each(Result so_far, void (Attempt::*step)(Task&, Held&), std::string_view name = {}) {
    for (size_t i = 0; i < held_.size(); ++i) {
      Task& task = item_.tasks[i];
      if (task.result != so_far) continue;
      const auto told = [&](const char* what) {
        return name.empty() ? std::string(what) : sys::formatted("{} failed: {}", name, what);
      };
      try {
        (this->*step)(task, held_[i]);
      } catch (const FileError& error) {
        note_trouble(task, error.code(), told(error.what()));
      } catch (const std::bad_alloc&) {
        note_trouble(task, ENOMEM, told("dirwatch is out of memory"));
      } catch (const std::exception& error) {
        note_trouble(task, 0, told(error.what()));
      }
    }
  }

  void note_trouble(Task& task, int error, std::string_view what) {
    if (task.result == Result::Failed) {
      task.reason += sys::formatted("; {}", what);
      return;
    }
    task.reason = what;
    task.result = is_shortage(error)     ? Result::Shortage
                  : task.handled         ? Result::Unmoved
                  : worker_.is_cancelled ? Result::Cancelled
                                         : Result::Troubled;
  }

  void prepare(Task& task, Held& held) {
    held.handled_before = std::exchange(task.handled, std::nullopt).value_or(Stamp{});
    if (worker_.is_cancelled) throw sys::Error("it was cancelled");
    static_cast<Checked&>(held) = check(task, actions_, resolver_, watched_++ < kMaxWatchedTasks);
    if (task.result != Result::Open) return;
    if (!held.sources.empty() && held.handled_before.same_version(task.change.stamp)) {
      task.handled = held.handled_before;
    }
    task.has_run = !task.handled;
  }

  void tell_of_runs() const {
    const Task* first = nullptr;
    size_t reruns = 0;
    for (const Task& task : item_.tasks) {
      if (!task.has_run || !options_.acts()) continue;
      sys::trace("running {}, attempt {}", task.change.path, item_.attempt);
      if (!task.rerun.empty() && reruns++ == 0) first = &task;
    }
    if (first == nullptr) return;
    sys::log("running {} again: {}{}", first->change.path, first->rerun,
             reruns > 1 ? sys::formatted(" (and {} more of this batch)", reruns - 1) : "");
  }

  void run(Task& task, Held& held) {
    if (!task.has_run) return;
    if (!actions_.output) {
      if (actions_.command) judge_exit(task, start(launch_for(task)));
      return;
    }
    const Change& file = task.change;
    const Place source = resolver_.source(file);
    const Place inside = actions_.output->inside(resolver_);
    try {
      held.content = actions_.command
                         ? filter(task, source, inside)
                         : TemporaryFile::copy_of(source, file.follow(), inside,
                                                  FileOps::Owner::Ours, worker_.is_cancelled);
    } catch (const FileError&) {
      if (task.result != Result::Open || !sys::is_absent(source.stat().error)) throw;
      task.result = Result::Gone;
      return;
    }
    if (held.content && held_.size() > 1) files_.start_sync(held.content->fd());
  }

  std::unique_ptr<TemporaryFile> filter(Task& task, const Place& source, const Place& inside) {
    if (task.change.type == FileType::Symlink) {
      throw sys::Error("a symlink is not followed for its content");
    }
    const Descriptor input = source.open_to_read(task.change.follow());
    Capture capture(inside);
    sys::Launch launch = launch_for(task);
    launch.input = input.get();
    launch.output = capture.fd();
    const sys::Exit exit = start(launch);
    capture.check_room();
    judge_exit(task, exit);
    return task.result == Result::Open ? std::move(capture).finish(worker_.is_cancelled) : nullptr;
  }

  sys::Launch launch_for(const Task& task) const {
    return actions_.command->launch_for(task.change, task.label, item_.attempt,
                                        options_.records.nanoseconds);
  }

  /// The records are in a file, not a pipe, so a command need not read them.
  void run_batch() {
    const auto first = std::ranges::find_if(item_.tasks, &Task::has_run);
    if (first == item_.tasks.end()) return;
    std::string text;
    size_t begin = 0;
    for (const auto [index, end, is_addition] : item_.records) {
      const Task& task = item_.tasks[index];
      // A file that has come and gone has had no check, and its name may be another's by now.
      const bool is_void = is_addition && kRemoved.has(task.change.kind) && options_.takes_files();
      if (task.has_run && !is_void) text.append(item_.text, begin, end - begin);
      begin = end;
    }
    const Descriptor input(files_, files_.open_text(text));
    sys::Launch launch = actions_.batch_command.value();
    launch.variables = run_variables(first->label, item_.attempt);
    launch.input = input.get();
    const sys::Exit exit =
        input ? start(launch)
              : sys::Exit{.start_error = -input.get(),
                          .problem = "cannot prepare its batch: " + sys::describe(-input.get())};
    for (Task& task : item_.tasks) {
      if (task.has_run) judge_exit(task, exit);
    }
  }

  sys::Exit start(const sys::Launch& launch) {
    resolver_.forget();
    sys::Exit exit = worker_.run(launch);
    // One that is told to end has not done its work, whatever its exit status says.
    if (worker_.is_signalled && (exit.start_error == 0 || exit.start_error == ECANCELED)) {
      exit = {.problem = "it timed out"};
    }
    if (exit.start_error != 0) {
      exit.problem = "it cannot be started: " + sys::describe(exit.start_error);
    }
    if (!exit.problem.empty()) exit.problem.insert(0, launch.arguments.front() + ": ");
    item_.exit = exit;
    return exit;
  }

  void judge_exit(Task& task, const sys::Exit& exit) {
    if (exit.start_error != 0) {
      task.has_run = false;
      return note_trouble(task, exit.start_error, exit.problem);
    }
    if (exit.problem.empty() && !exit.interrupted) return;
    task.reason = exit.problem;
    const bool is_not_now = exit.status && std::ranges::count(options_.retry_on, *exit.status) > 0;
    task.result = worker_.is_cancelled || exit.interrupted ? Result::Cancelled
                  : is_not_now                             ? Result::NotNow
                                                           : Result::Failed;
  }

  /// Sees whether the work was done on the version that is there now.
  void verify(Task& task, Held& held) {
    const bool matters = options_.takes_files() || actions_.output;
    if (held.sources.empty() || !(matters || (options_.acts() && options_.forgets_consumed)))
      return;
    // From here on, a failure must not make the work be done again.
    if (task.result == Result::Open && !actions_.output && matters)
      task.handled = task.change.stamp;
    for (auto source = held.sources.begin(); source != held.sources.end();) {
      const Source::Condition condition = condition_of(*source, matters);
      if (condition == Source::Condition::Same) {
        ++source;
      } else if (condition == Source::Condition::Gone || task.is_consumed) {
        task.is_consumed = task.is_consumed || source->companion == 0;
        source = held.sources.erase(source);
      } else {
        return note_change(task, held, condition);
      }
    }
    if (!matters || task.is_consumed) return;
    task.change.stamp = Stamp::of(held.sources.front().seen.info, task.change.file_system);
    if (task.handled) task.handled = task.change.stamp;
  }

  Source::Condition condition_of(Source& source, bool compares) {
    try {
      const Place place = resolver_.source(source.file);
      if (compares) return source.compare(place);
      if (!sys::is_absent(place.stat(source.file.follow()).error)) return Source::Condition::Same;
    } catch (const FileError& error) {
      if (!sys::is_absent(error.code()) && error.code() != ELOOP) {
        if (compares) throw;
        return Source::Condition::Same;
      }
    }
    return Source::Condition::Gone;
  }

  void note_change(Task& task, Held& held, Source::Condition condition) {
    task.handled.reset();
    task.result = condition == Source::Condition::Replaced ? Result::Replaced : Result::Rewritten;
    Source& source = held.sources.front();
    const sys::Probe probe = look_at(resolver_.source(source.file), source.file);
    task.seen = Stamp::of(probe.info, source.file.file_system);
    if (task.may_change || task.result == Result::Replaced) return;
    task.give_up(Result::Failed, Reruns::kLoop);
    task.ignored = task.seen;
    for (Source& each : held.sources) {
      each.seen = look_at(resolver_.source(each.file), each.file);
      each.watch.reset();
    }
  }

  void sync_content(Task& /*task*/, Held& held) {
    if (held.content) held.content->sync();
  }

  void publish(Task& task, Held& held) {
    if (!held.content) return;
    task.output = std::make_unique<Change>(publisher_.publish(task, *held.content));
    held.content.reset();
  }

  void sync_name(Task& task, Held& /*held*/) {
    if (task.output) publisher_.sync_name(*task.output);
    task.handled = task.change.stamp;
  }

  void set_aside(Task& task, Held& held) {
    const bool is_final = item_.is_last_attempt || task.is_given_up;
    if (is_final && actions_.failed && !held.sources.empty()) take(task, held, &*actions_.failed);
  }

  void finish(Task& task, Held& held) {
    if (options_.consumes_files() && !held.sources.empty()) {
      take(task, held, actions_.done ? &*actions_.done : nullptr);
    }
    if (task.result == Result::Open) task.result = Result::Done;
    held = {};
  }

  void take(Task& task, Held& held, const Destination* to) {
    task.moves = std::make_unique<Moves>();
    if (task.is_consumed) return take_companions(*task.moves, held, to);
    const Moves& moves = *task.moves;
    Mover(resolver_, actions_.companions, worker_.is_cancelled, *task.moves).take(held.sources, to);
    if (moves.is_taken) {
      sys::trace("{} {}{}", to == nullptr ? "deleted" : "moved", task.change.path,
                 to == nullptr ? "" : " to " + moves.moved_to);
    } else if (moves.returned || moves.stranded) {
      task.handled.reset();
      task.result = Result::Replaced;
    } else {
      task.is_consumed = true;
    }
  }

  /// Their file has been taken by its command. Left behind, they would vouch for its successor.
  void take_companions(Moves& moves, Held& held, const Destination* to) {
    for (Source& source : held.sources) {
      source.companion = 0;
      Mover(resolver_, actions_.companions, worker_.is_cancelled, moves.of_orphans.emplace_back())
          .take({&source, 1}, to);
    }
  }

  /// The next try at the move goes by the stamp alone, so no later write may have the same.
  void confirm_handled(Task& task, Held& held) {
    const auto lasts = [&](const Source& it) { return it.outlasts_its_step(files_); };
    if (task.handled && !std::ranges::all_of(held.sources, lasts)) task.handled.reset();
  }

  void plan(Task& task, Held& held) {
    task.reason = plan_for(task, held.sources, actions_, resolver_);
    task.result = Result::Done;
  }

  WorkItem& item_;
  Actions& actions_;
  const DeliveryOptions& options_;
  FileOps& files_;
  Worker& worker_;
  Resolver resolver_;
  Publisher publisher_{actions_, resolver_};
  std::vector<Held> held_;
  size_t watched_ = 0;
};

}  // namespace

void perform(WorkItem& item, Actions& actions, Worker& worker) noexcept {
  try {
    Attempt(item, actions, worker).perform();
  } catch (const std::bad_alloc&) {
    for (Task& task : item.tasks) {
      if (task.result == Result::Open) task.result = Result::Shortage;
    }
  }
}

}  // namespace dirwatch::deliver
