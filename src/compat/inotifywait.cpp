#include "compat/inotifywait.h"

#include <algorithm>
#include <csignal>
#include <utility>

#include "compat/event_source.h"
#include "compat/layout.h"
#include "compat/messages.h"
#include "compat/options.h"
#include "compat/output.h"
#include "compat/path_filter.h"
#include "compat/targets.h"
#include "sys/error.h"

namespace dirwatch::compat {
namespace {

constexpr int kSuccess = 0;
constexpr int kFailure = 1;
constexpr int kTimedOut = 2;

Instant next_deadline(const Options& options) {
  return options.timeout ? std::chrono::steady_clock::now() + *options.timeout : kNever;
}

int print_events(const Options& options, EventSource& source, Layout& layout, Output& output) {
  sys::Poller poller;
  Instant deadline = next_deadline(options);
  while (!output.has_lost_reader()) {
    source.pace();
    source.prepare(poller);
    output.prepare(poller);
    if (!source.is_deciding()) poller.wake_at(deadline);
    poller.wait();
    output.check_reader(poller);

    const Instant now = std::chrono::steady_clock::now();
    bool has_printed = false;
    bool is_over = false;  // Without -m, the first event ends the run.
    source.collect(now, [&](const Event& event) {
      if (std::exchange(is_over, !options.monitor) || (event.mask & options.events) == 0) return;
      output.add(layout.record(event));
      has_printed = true;
    });
    output.flush();
    if (is_over) return has_printed ? kSuccess : kFailure;
    if (has_printed) deadline = next_deadline(options);
    if (now >= deadline && !source.is_deciding()) return kTimedOut;
  }
  // Without -m, success would tell the script that its event has come.
  return options.monitor ? kSuccess : kFailure;
}

/// Returns in the background process only.
void detach(const Targets& targets) {
  const bool needs_directory = std::ranges::any_of(
      targets.paths, [](const std::string& path) { return !path.starts_with('/'); });
  if (::daemon(needs_directory ? 1 : 0, 0) != 0) sys::throw_errno("Couldn't run in the background");
}

/// `messages` starts as stderr, which is where bad usage is reported even with -s.
int run(const Options& options, Messages& messages) {
  const PathFilter filter(options.filters);
  Layout layout(options);
  const Targets targets = read_targets(options, messages);
  Output output(options);
  EventSource source(options, targets.excluded, filter, messages);

  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGIO, SIG_IGN);
  messages = Messages(options);
  messages.status(options.recursive
                      ? "Setting up watches.  Beware: since -r was given, this may take a while!"
                      : "Setting up watches.");
  for (const std::string& path : targets.paths) source.watch(path);
  // Only now, so that the caller's next command is already watched.
  if (options.daemon) detach(targets);
  messages.status("Watches established.");
  return print_events(options, source, layout, output);
}

}  // namespace

int run_inotifywait(int argc, char** argv) {
  sys::reserve_standard_streams();
  Messages messages;
  try {
    const std::optional<Options> options = parse_options(argc, argv);
    return options ? run(*options, messages) : kFailure;
  } catch (const sys::Error& error) {
    messages.problem(error.what());
    return kFailure;
  }
}

}  // namespace dirwatch::compat
