#include "deliver/exec/restarter.h"

#include <sys/eventfd.h>

#include <utility>

#include "deliver/exec/command.h"
#include "sys/error.h"
#include "sys/log.h"
#include "sys/poller.h"
#include "sys/terminal.h"

namespace dirwatch::deliver {

/// One start of the command, on its job's thread: the wait for its program, the run, and the wait
/// for Enter after it.
struct Restarter::Turn {
  std::shared_ptr<sys::Executor> executor;
  EditLoopOptions options;
  sys::Launch launch;
  const sys::Fd cancelled{::eventfd(0, EFD_CLOEXEC)};  ///< Becomes readable to end a wait.
  std::atomic<bool> is_running = true;
  std::atomic<bool> got_enter = false;
  std::atomic<bool> is_interrupted = false;

  /// A build removes the program, writes it and makes it executable, all of which may be ignored by
  /// git and so give no event. It is therefore tried again and again.
  void perform(Worker& worker) {
    const std::string& name = launch.arguments.front();
    launch.on_exit = std::bind_front(&Turn::on_exit, this);
    for (bool has_told = false;; has_told = true) {
      launch.program = name.find('/') == std::string::npos ? sys::search_path(name) : name;
      const sys::Exit exit =
          launch.program.empty() ? sys::Exit{.start_error = ENOENT} : worker.process->run(launch);
      is_interrupted = exit.interrupted;
      const int error = exit.start_error;
      if (error == 0 || worker.is_cancelled) return;
      const std::string cause = "cannot be started: " + sys::describe(error);
      if (error != ENOENT && error != EACCES && error != ETXTBSY) {
        return on_exit({.problem = "it " + cause});
      }
      if (!has_told) sys::log("{} {}; waiting for it", name, cause);
      sys::wait_for(cancelled.get(), POLLIN, 100ms);
    }
  }

  void on_exit(const sys::Exit& exit) {
    const std::string& name = launch.arguments.front();
    const bool takes_enter = options.takes_enter && sys::discard_typed_input();
    const char* next = takes_enter ? "at the next change, or on Enter" : "at the next change";
    if (!exit.problem.empty()) {
      sys::log("{}: {}; it starts again {}", name, exit.problem, next);
    } else if (options.tells_of_runs) {
      sys::log("{} is done; it starts again {}", name, next);
    }
    is_running = false;
    executor->wake();
    got_enter = takes_enter && sys::await_enter(cancelled.get());
    executor->wake();
  }
};

void Restarter::begin(Instant now) {
  if (!turn_) restart(now, {});
}

void Restarter::restart(Instant now, Request request) {
  wanted_ = std::move(request);
  step(now);
}

void Restarter::end(Instant now, std::optional<Duration> grace) {
  wanted_.reset();
  if (job_) cancel(now, grace);
}

void Restarter::cancel(Instant now, std::optional<Duration> grace) {
  job_->cancel(now, grace);
  ::eventfd_write(turn_->cancelled.get(), 1);
}

void Restarter::step(Instant now) {
  if (job_) {
    if (!turn_->is_running) loop_guard_.on_end(now);
    if (turn_->got_enter.exchange(false) && !job_->is_cancelled() && !wanted_) wanted_.emplace();
    if (wanted_ && !(options_.edit_loop.lets_finish && turn_->is_running)) cancel(now, {});
    job_->step(now);
    if (!job_->is_done()) return;
    is_interrupted_ = turn_->is_interrupted;
    job_.reset();
    loop_guard_.on_end(now);
  }
  if (now >= next_step()) start();
}

void Restarter::start() {
  const std::string& name = options_.exec_batch.front();
  loop_guard_.on_start(false);
  const auto [label, cause] = std::exchange(wanted_, std::nullopt).value_or(Request{});
  if (options_.edit_loop.tells_of_runs && !cause.empty()) {
    sys::log("{} has changed; starting {}", cause, name);
  }
  sys::trace("starting {}", name);
  const sys::Launch launch{.arguments = options_.exec_batch,
                           .variables = run_variables(label, 1),
                           .stop = options_.stop};
  turn_.reset(new Turn{executor_, options_.edit_loop, launch});
  job_.emplace(executor_, new_process_(), std::bind_front(&Turn::perform, turn_), std::nullopt,
               options_.stop);
}

bool Restarter::is_restarting() const {
  return wanted_ || (job_ && options_.edit_loop.lets_finish && turn_->is_running);
}

Instant Restarter::next_step() const {
  if (job_) return job_->next_step();
  return wanted_ && !is_interrupted_ ? loop_guard_.paused_until() : kNever;
}

}  // namespace dirwatch::deliver
