#include "run/run.h"

namespace dirwatch {

std::optional<Outcome> Run::step(Instant now, bool has_events) {
  const auto attempt = [&](const auto& action) {
    try {
      action();
    } catch (const sys::Error& error) {
      lifecycle_.on_failure({Failure::Kind::Fatal, error.what()});
    }
  };
  attempt([&] {
    if (lifecycle_.watches()) pipeline_.watch(now, has_events);
    const Watcher& watcher = pipeline_.watcher();
    announcer_.show_progress(now, watcher.scanning() && lifecycle_.watches(),
                             watcher.files_listed());
    pipeline_.deliver(now, flow());
    controller_.step(now);
  });
  attempt([&] { lifecycle_.step(now); });
  return lifecycle_.phase() == Phase::Over ? std::optional(lifecycle_.outcome()) : std::nullopt;
}

Instant Run::next_step() const {
  return std::min({lifecycle_.watches() ? pipeline_.watcher().next_step() : kNever,
                   pipeline_.next_delivery(flow()), controller_.next_step(), lifecycle_.next_step(),
                   announcer_.next_progress()});
}

}  // namespace dirwatch
