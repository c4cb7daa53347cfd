#include "deliver/work/attempt.h"

#include "deliver/work/task.h"
#include "sys/error.h"
#include "sys/log.h"

namespace dirwatch::deliver {
namespace {

using Failed = Report::Failed;
using Troubled = Report::Troubled;
using Whereabouts = Report::Whereabouts;

/// The user's inotify watches are limited, and the watcher needs them more.
constexpr size_t kMaxWatchedTasks = 1024;
constexpr std::string_view kOutput = "the output";

Troubled::Cause cause_of(int error, Troubled::Cause otherwise) {
  return error == EAGAIN || sys::is_shortage(error) ? Troubled::Cause::Shortage : otherwise;
}

/// The steps of perform().
class Attempt : public JobContext {
 public:
  Attempt(WorkItem& item, Actions& actions, Worker& worker)
      : JobContext(actions, worker.is_cancelled), item_(item), worker_(worker) {
    for (size_t i = 0; i < item.orders.size(); ++i) {
      if (item.reports[i].as<Report::Open>()) tasks_.push_back({item.orders[i], item.reports[i]});
    }
    if (item.leaves_lock_file) claims_.leave_file_in(item.orders.back().file.directory());
  }

  void perform() {
    for_each<Report::Open>(&Attempt::prepare);
    if (options.dry_run) return for_each<Report::Open>(&Attempt::plan);
    tell_of_runs();
    actions.batch_command ? run_batch() : for_each<Report::Open>(&Attempt::run, kOutput);
    for_each<Report::Open, Failed>(&Attempt::verify);
    // All outputs are synced, then all are named, and then each directory is synced once.
    for_each<Report::Open>(&Attempt::sync_contents, kOutput);
    for_each<Report::Open>(&publish, kOutput);
    for_each<Report::Open>(&Attempt::sync_names, kOutput);
    for_each<Failed>(&Attempt::set_aside, "the move");
    for_each<Report::Open>(&Attempt::finish, options.delete_done ? "the deletion" : "the move");
    for (Task& task : tasks_) leave_proof(*this, task);
  }

 private:
  /// Takes each task that has one of these endings so far through one step. What a step throws is
  /// dirwatch's trouble and not the file's.
  template <typename... Endings, typename Step>
  void for_each(Step step, std::string_view name = {}) {
    for (Task& task : tasks_) {
      const auto note = [&](int error, const char* what) {
        note_trouble(task, cause_of(error, Troubled::Cause::Disk),
                     name.empty() ? what : sys::formatted("{} failed: {}", name, what));
      };
      try {
        if ((task.report.as<Endings>() || ...)) std::invoke(step, *this, task);
      } catch (const sys::Error& error) {
        note(code_of(error), error.what());
      } catch (const std::bad_alloc&) {
        note(ENOMEM, "dirwatch is out of memory");
      }
    }
  }

  void note_trouble(Task& task, Troubled::Cause cause, std::string error) const {
    const auto* failed = task.report.as<Failed>();
    if (failed != nullptr) error = failed->error + "; " + error;
    // Only the move of a file that has had its last try can be made up for.
    if (failed != nullptr && !task.handled) {
      task.report.ending = Failed{failed->cause, std::move(error)};
    } else if (cancelled && !task.handled) {
      task.report.ending = Report::Cancelled{};
    } else {
      task.report.ending = Troubled{cause, std::move(error)};
    }
  }

  void prepare(Task& task) {
    if (cancelled) throw sys::Error("it was cancelled");
    check(*this, task, claims_, watched_++ < kMaxWatchedTasks);
    if (!task.is_open()) return;
    task.report.has_run = !task.handled;
    if (task.handled && !task.handled->failure.empty()) {
      task.report.ending = Failed{Failed::Cause::Refusal, task.handled->failure};
    }
  }

  void tell_of_runs() const {
    const Order* first = nullptr;
    size_t reruns = 0;
    for (const Task& task : tasks_) {
      if (!task.report.has_run || !options.acts()) continue;
      sys::trace("running {}, attempt {}", task.order.file.path, item_.attempt);
      if (!task.order.news.empty() && reruns++ == 0) first = &task.order;
    }
    if (first == nullptr) return;
    sys::log("running {} again: {}{}", first->file.path, first->news,
             reruns > 1 ? sys::formatted(" (and {} more)", reruns - 1) : "");
  }

  void run(Task& task) {
    if (!task.report.has_run) return;
    if (!actions.output) {
      if (actions.command) judge_exit(task, start(launch_for(task)));
      return;
    }
    const Place source = resolver.source(task.report.file);
    try {
      actions.command ? filter(task, source) : copy_sources(*this, task);
    } catch (const FileError&) {
      if (!task.is_open() || !sys::is_absent(source.stat().error)) throw;
      task.report.ending = Report::Skipped{Report::Skipped::Why::Absent, "is gone"};
    }
    for (const auto& [number, content] : task.contents) {
      if (tasks_.size() > 1) files.start_sync(content->fd());
    }
  }

  void filter(Task& task, const Place& source) {
    const Change& file = task.report.file;
    if (file.type == FileType::Symlink) {
      return note_trouble(task, Troubled::Cause::Setup,
                          "the output failed: a symlink is not followed for its content");
    }
    const Descriptor input = source.open_to_read(file.follow());
    const Place inside = actions.output->inside(resolver);
    // On a remote mount the command's own close could end the file, or be the only one to hear of
    // an error. So there the output is kept on a local disk first.
    Descriptor spool;
    std::unique_ptr<TemporaryFile> content;
    if (inside.is_remote()) {
      spool = Descriptor(files, checked(files.open_scratch(), "cannot write in $TMPDIR"));
    } else {
      content = std::make_unique<TemporaryFile>(inside, TemporaryFile::kFileTag, 0666);
    }
    sys::Launch launch = launch_for(task);
    launch.input = input.get();
    launch.output = spool ? spool.get() : content->fd();
    const sys::Exit exit = start(launch);
    // A command that met a full disk may not say so, and if it does, its input is not to blame.
    checked(files.check_room(launch.output), "cannot write in {}",
            spool ? "$TMPDIR" : actions.output->path);
    judge_exit(task, exit);
    if (!task.is_open()) return;
    task.contents[0] =
        spool ? TemporaryFile::copy_of(spool, inside, cancelled) : std::move(content);
  }

  sys::Launch launch_for(const Task& task) const {
    return actions.command->launch_for(task.report.file, task.order.label, item_.attempt,
                                       options.records);
  }

  /// The records are in a file, not a pipe, so a command need not read them.
  void run_batch() {
    const auto has_run = [](const Task& it) { return it.report.has_run; };
    const auto first = std::ranges::find_if(tasks_, has_run);
    if (first == tasks_.end()) return;
    std::string text;
    size_t begin = 0;
    for (const auto [order, end] : item_.records) {
      if (item_.reports[order].has_run) text.append(item_.text, begin, end - begin);
      begin = end;
    }
    const Descriptor input(files, files.open_text(text));
    sys::Launch launch = actions.batch_command.value();
    launch.variables = run_variables(first->order.label, item_.attempt);
    launch.input = input.get();
    const sys::Exit exit =
        input ? start(std::move(launch))
              : sys::Exit{.start_error = -input.get(),
                          .problem = "cannot prepare its stdin: " + sys::describe(-input.get())};
    for (Task& task : tasks_) {
      if (has_run(task)) judge_exit(task, exit);
    }
  }

  sys::Exit start(sys::Launch launch) {
    resolver.forget();
    launch.kept = claims_.descriptors();
    sys::Exit exit = worker_.run(launch);
    // One that is told to end has not done its work, whatever its exit status says.
    if (worker_.is_signalled && (exit.start_error == 0 || exit.start_error == ECANCELED)) {
      exit.start_error = 0;
      exit.status.reset();
      exit.problem = "it timed out";
    }
    if (exit.start_error != 0) {
      exit.problem = "it cannot be started: " + sys::describe(exit.start_error);
    }
    if (!exit.problem.empty()) exit.problem.insert(0, launch.arguments.front() + ": ");
    item_.exit = exit;
    return exit;
  }

  void judge_exit(Task& task, const sys::Exit& exit) {
    const bool is_not_now = exit.status && std::ranges::count(options.retry_on, *exit.status) > 0;
    if (exit.start_error != 0) {
      task.report.has_run = false;
      note_trouble(task, cause_of(exit.start_error, Troubled::Cause::Setup), exit.problem);
    } else if (exit.interrupted || (cancelled && !exit.problem.empty())) {
      task.report.ending = Report::Cancelled{};
    } else if (!exit.problem.empty()) {
      task.report.ending =
          Failed{is_not_now ? Failed::Cause::NotNow : Failed::Cause::Command, exit.problem};
    }
  }

  /// Sees whether the work was done on the version that is there now.
  void verify(Task& task) {
    Report& report = task.report;
    const auto* failed = report.as<Failed>();
    if (task.sources.empty() || !options.acts() ||
        (failed && failed->cause == Failed::Cause::NotNow))
      return;
    if (!options.takes_files() && !actions.output) return glance_after(task);
    // From here on, a failure must not make the work be done again.
    if (!task.handled && task.is_open() && !actions.output) {
      task.handled = std::make_unique<Handled>(Handled{report.file.stamp});
    }

    using enum Source::Condition;
    for (auto at = task.sources.begin(); at != task.sources.end();) {
      const Source::Condition condition = condition_of(*at);
      if (condition == Gone && at->companion == 0) report.whereabouts = Whereabouts::Consumed;
      // A companion that other files have too is none of this one's business, and just stays.
      const bool is_its_own = at->companion == 0 || companions.is_own(at->companion);
      const bool has_changed = is_its_own && (condition == Rewritten || condition == Replaced);
      if (has_changed && report.whereabouts == Whereabouts::InPlace)
        return note_change(task, condition);
      if (condition != Same && at->companion != 0) task.contents.erase(at->companion);
      at = condition == Same ? at + 1 : task.sources.erase(at);
    }
    if (report.whereabouts == Whereabouts::Consumed) return;
    report.file.stamp = task.sources.front().stamp();
    if (task.handled) task.handled->stamp = report.file.stamp;
  }

  /// Where a run has no effect on the file, its next event runs it again. The job only tells
  /// whether that looks like the command's doing.
  void glance_after(Task& task) {
    Report& report = task.report;
    sys::FileInfo info;
    try {
      info = resolver.source(report.file).stat(report.file.follow());
    } catch (const FileError& error) {
      info.error = error.code == ELOOP ? ENOENT : error.code;
    }
    if (sys::is_absent(info.error)) report.whereabouts = Whereabouts::Consumed;
    if (info.error != 0 || info.type == FileType::Directory || !task.is_open()) return;
    report.seen = Stamp::of(info, report.file.file_system);
    // Where there are events, they tell a write from a new mtime.
    const bool is_same = report.file.file_system.inotify_sees_all()
                             ? report.seen.same_but_for_mtime(report.file.stamp)
                             : report.seen.same_version(report.file.stamp);
    if (!is_same) report.ending = Report::Done{.has_changed = true};
  }

  Source::Condition condition_of(Source& source) try {
    const Source::Condition condition = source.compare(resolver.source(source.file));
    // If it was renamed and back, its command may have found nothing under the name.
    return source.was_renamed && source.companion == 0 ? Source::Condition::Replaced : condition;
  } catch (const FileError& error) {
    if (!is_dead_end(error.code)) throw;
    return Source::Condition::Gone;
  }

  /// The version that is there now has had no run, so it is neither published nor moved.
  void note_change(Task& task, Source::Condition condition) {
    Report& report = task.report;
    task.handled.reset();
    report.ending =
        Report::Changed{condition == Source::Condition::Replaced, report.has_run && task.is_open()};
    report.seen =
        Stamp::of(look_at(resolver.source(report.file), report.file).info, report.file.file_system);
  }

  void sync_contents(Task& task) {
    for (const auto& [number, content] : task.contents) content->sync();
  }

  /// The output may be that of an earlier job, whose sync failed.
  void sync_names(Task& task) {
    if (!task.handled || !task.handled->output) return;
    const Change& output = *task.handled->output;
    task.report.output = std::make_unique<Change>(output);
    if (task.outputs.empty()) task.outputs = {actions.output->locator(resolver)(output)};
    for (const Place& place : std::exchange(task.outputs, {})) {
      if (!synced_.contains(sys::parent_of(place.path))) place.sync_directory();
      synced_.emplace(sys::parent_of(place.path));
    }
  }

  void set_aside(Task& task) {
    const Failed failed = std::get<Failed>(task.report.ending);
    const bool is_final = failed.cause == Failed::Cause::Command
                              ? item_.is_last_attempt
                              : failed.cause != Failed::Cause::NotNow;
    if (!is_final) return;
    if (companions.has_marker() && !task.report.file.is_notice()) {
      actions.companion_users.note_failure(task.report.file, files.now());
    }
    if (!actions.failed || task.sources.empty()) return;
    sys::ensure(task.report.has_run || failed.cause == Failed::Cause::Refusal,
                "only a version that has failed or was refused is set aside");
    task.handled = std::make_unique<Handled>(Handled{task.report.file.stamp, failed.error});
    take_away(*this, task, Seal::Verdict::Failed);
  }

  void finish(Task& task) {
    const bool has_marker = companions.has_marker() && (actions.output || options.takes_files());
    if (has_marker) actions.companion_users.note_success(task.report.file);
    if (options.consumes_files() && !task.sources.empty()) {
      take_away(*this, task, Seal::Verdict::Succeeded);
    } else if (has_marker && task.report.whereabouts == Whereabouts::InPlace) {
      close_set(*this, task);
    }
    if (task.is_open()) task.report.ending = Report::Done{.uses = std::move(task.uses)};
    task.sources.clear();
  }

  void plan(Task& task) { task.report.ending = Report::Done{.plan = plan_for(*this, task)}; }

  WorkItem& item_;
  Worker& worker_;
  Claims claims_{options.shared ? Claims::Purpose::Sharing : Claims::Purpose::Handling};
  std::vector<Task> tasks_;
  size_t watched_ = 0;
  std::set<std::string, std::less<>> synced_;  ///< Directories in --output-dir.
};

}  // namespace

void perform(WorkItem& item, Actions& actions, Worker& worker) {
  const WallTime began = actions.system.files->now();
  try {
    Attempt(item, actions, worker).perform();
  } catch (const std::bad_alloc&) {
    for (Report& report : item.reports) {
      if (report.as<Report::Open>())
        report.ending = Troubled{Troubled::Cause::Shortage, "no memory"};
    }
  }
  item.ended = actions.system.files->now();
  item.took = item.ended - began;
}

}  // namespace dirwatch::deliver
