#include "deliver/exec/restarter.h"

#include <unistd.h>

#include "deliver/exec/command.h"
#include "sys/error.h"
#include "sys/log.h"

namespace dirwatch::deliver {

void Restarter::restart(Instant now, std::string label) {
  wanted_ = std::move(label);
  if (job_) job_->cancel(now, kKillGrace);
  step(now);
}

void Restarter::end(Instant now, Duration grace) {
  wanted_.reset();
  if (job_) job_->cancel(now, grace);
}

void Restarter::step(Instant now) {
  if (job_) job_->step(now);
  if (job_ && job_->is_done()) job_.reset();
  if (job_ || !wanted_ || interrupted()) return;

  sys::Launch launch = launch_;
  launch.input = STDIN_FILENO;
  launch.variables = run_variables(*wanted_, 1);
  wanted_.reset();
  const auto supervise = [launch, interrupted = interrupted_](Worker& worker) {
    const auto tell = [&](std::string_view problem) {
      if (problem.empty()) return;
      sys::log("{}: {}; it starts again at the next change", launch.arguments.front(), problem);
    };
    sys::trace("starting {}", launch.arguments.front());
    const sys::Exit exit =
        worker.process->supervise(launch, [&](const sys::Exit& it) { tell(it.problem); });
    if (exit.interrupted) *interrupted = true;
    if (exit.start_error != 0 && !worker.is_cancelled) {
      tell("it cannot be started: " + sys::describe(exit.start_error));
    }
  };
  job_ = std::make_unique<Job>(executor_, new_process_(), supervise);
}

Instant Restarter::next_step() const {
  if (job_) return job_->next_step();
  return wanted_ && !interrupted() ? Instant{} : kNever;
}

}  // namespace dirwatch::deliver
