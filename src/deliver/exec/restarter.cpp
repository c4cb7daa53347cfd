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
  const sys::Fd cancelled{::eventfd(0, EFD_CLOEXEC)};  ///< Becomes readable to end a wait.
  std::shared_ptr<sys::Executor> executor;
  sys::Launch launch;
  EditLoopOptions options;
  std::atomic<bool> is_running = true;
  std::atomic<bool> got_enter = false;
  std::atomic<bool> is_interrupted = false;

  /// A build removes the program, writes it and makes it executable, all of which may be ignored by
  /// git and so give no event. It is therefore tried again and again.
  void perform(Worker& worker) {
    const std::string& name = launch.arguments.front();
    for (bool has_told = false;; has_told = true) {
      const int error = try_to_run(worker);
      if (error == 0 || worker.is_cancelled) return;
      if (error != ENOENT && error != EACCES && error != ETXTBSY) {
        return on_exit({.problem = "it cannot be started: " + sys::describe(error)});
      }
      if (!has_told)
        sys::log("{} cannot be started: {}; waiting for it", name, sys::describe(error));
      sys::wait_for(cancelled.get(), POLLIN, 100ms);
    }
  }

  /// Returns 0 or an errno value.
  int try_to_run(Worker& worker) {
    const std::string& name = launch.arguments.front();
    try {
      launch.program = name.find('/') == std::string::npos ? sys::find_program(name) : name;
    } catch (const sys::Error&) {
      return ENOENT;
    }
    const sys::Exit exit = worker.process->supervise(launch, std::bind_front(&Turn::on_exit, this));
    is_interrupted = exit.interrupted;
    return exit.start_error;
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
  if (!turn_) restart(now, "", "");
}

void Restarter::restart(Instant now, std::string label, std::string cause) {
  wanted_ = std::move(label);
  cause_ = std::move(cause);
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
    if (turn_->got_enter.exchange(false) && !job_->is_cancelled() && !wanted_) wanted_ = "";
    if (wanted_ && !(options_.edit_loop.lets_finish && turn_->is_running)) cancel(now, {});
    job_->step(now);
    if (!job_->is_done()) return;
    is_interrupted_ = turn_->is_interrupted;
    job_.reset();
    loop_guard_.on_end(now);
  }
  if (now >= starts_at()) start();
}

Instant Restarter::starts_at() const {
  return wanted_ && !is_interrupted_ ? loop_guard_.paused_until() : kNever;
}

void Restarter::start() {
  const std::string& name = options_.exec_batch.front();
  loop_guard_.on_start(false);
  if (const std::string cause = std::exchange(cause_, {});
      options_.edit_loop.tells_of_runs && !cause.empty()) {
    sys::log("{} has changed; starting {}", cause, name);
  }
  sys::trace("starting {}", name);
  turn_ = std::make_shared<Turn>();
  turn_->executor = executor_;
  turn_->options = options_.edit_loop;
  turn_->launch = {.program = {},
                   .arguments = options_.exec_batch,
                   .variables = run_variables(std::exchange(wanted_, std::nullopt).value_or(""), 1),
                   .stop = options_.stop};
  job_ = std::make_unique<Job>(executor_, new_process_(), std::bind_front(&Turn::perform, turn_),
                               std::nullopt, options_.stop);
}

bool Restarter::is_restarting() const {
  return wanted_ || (job_ && options_.edit_loop.lets_finish && turn_->is_running);
}

Instant Restarter::next_step() const {
  return job_ ? job_->next_step() : starts_at();
}

}  // namespace dirwatch::deliver
