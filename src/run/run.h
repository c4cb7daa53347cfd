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
  std::optional<Outcome> step(Instant now, bool has_events) {
    const auto attempt = [&](const auto& action) {
      try {
        action();
      } catch (const sys::Error& error) {
        lifecycle_.on_failure({Failure::Kind::Fatal, error.what()});
      } catch (const std::logic_error& error) {
        // Running commands are waited for, even then.
        if (lifecycle_.is(kExiting)) throw;
        lifecycle_.on_failure({Failure::Kind::Fatal, error.what()});
      } catch (const std::bad_alloc&) {
        // A change may have been dropped half-way, and only a reset can find it again.
        lifecycle_.on_failure({Failure::Kind::Write, "out of memory"});
      }
    };
    attempt([&] {
      if (lifecycle_.watches()) pipeline_.watch(now, has_events);
      announcer_.show_progress(
          now, lifecycle_.watches() ? pipeline_.watcher().statistics().files_listed : std::nullopt);
      pipeline_.deliver(now, flow());
      controller_.step(now);
    });
    attempt([&] { lifecycle_.step(now); });
    attempt([&] { announcer_.step(now); });
    return lifecycle_.phase() == Phase::Over ? std::optional(lifecycle_.outcome()) : std::nullopt;
  }

  /// When step() is next needed, unless events, a job, a request or room for records come first.
  Instant next_step() const {
    return std::min({pipeline_.next_step(lifecycle_.watches(), flow()), controller_.next_step(),
                     lifecycle_.next_step(), announcer_.next_step()});
  }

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
