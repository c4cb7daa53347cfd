#include "run/run.h"

namespace dirwatch {

std::optional<Outcome> Run::step(Instant now, bool has_events) {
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

Instant Run::next_step() const {
  return std::min({pipeline_.next_step(lifecycle_.watches(), flow()), controller_.next_step(),
                   lifecycle_.next_step(), announcer_.next_step()});
}

}  // namespace dirwatch
