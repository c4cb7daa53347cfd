#pragma once

#include "run/controller.h"

namespace dirwatch {

/// One run, from its start to its exit status. It reaches the system only through its Environment
/// and takes the time as an argument, so a test can play all of it on fakes.
class Run {
 public:
  /// Throws if the PATHs do not go with the destinations, or the sink cannot be opened.
  Run(const Config& config, Environment environment, Instant now)
      : announcer_(config),
        pipeline_(config, std::move(environment), now),
        lifecycle_(config, pipeline_, announcer_, now),
        controller_(config, pipeline_, lifecycle_, announcer_) {}

  /// Does what is due. `has_events` is whether the kernel is known to have any. Returns the
  /// outcome once all is over.
  std::optional<Outcome> step(Instant now, bool has_events);
  /// When step() is next needed, unless events, a job, a request or room for records come first.
  Instant next_step() const;
  bool awaits_events() const { return lifecycle_.watches() && pipeline_.watcher().awaits_events(); }

  Pipeline& pipeline() { return pipeline_; }
  Lifecycle& lifecycle() { return lifecycle_; }
  Controller& controller() { return controller_; }

 private:
  Flow flow() const { return controller_.holds_commands() ? Flow::Hold : lifecycle_.flow(); }

  Announcer announcer_;
  Pipeline pipeline_;
  Lifecycle lifecycle_;
  Controller controller_;
};

}  // namespace dirwatch
