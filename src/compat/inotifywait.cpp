#include "compat/inotifywait.h"

#include <algorithm>
#include <csignal>
#include <utility>

#include "compat/event_source.h"
#include "compat/output.h"
#include "sys/error.h"

namespace dirwatch::compat {
namespace {

constexpr int kTimedOut = 2;

Instant next_deadline(const Options& options) {
  return options.timeout ? std::chrono::steady_clock::now() + *options.timeout : kNever;
}

int print_events(const Options& options, EventSource& source, Output& output) {
  sys::Poller poller;
  Instant deadline = next_deadline(options);
  while (!output.has_lost_reader()) {
    poller.add(output.fd(), 0);
    if (!source.is_deciding()) poller.wake_at(deadline);
    source.wait(poller);
    if (poller.found(output.fd()) != 0) break;

    const Instant now = std::chrono::steady_clock::now();
    bool has_printed = false;
    bool is_over = false;  // Without -m, the first event ends the run.
    source.collect(now, [&](std::string_view watched, const sys::InotifyEvent& event) {
      if (std::exchange(is_over, !options.monitor) || (event.mask & options.events) == 0) return;
      output.add(watched, event);
      has_printed = true;
    });
    output.flush();
    if (is_over) return has_printed ? EXIT_SUCCESS : EXIT_FAILURE;
    if (has_printed) deadline = next_deadline(options);
    if (now >= deadline && !source.is_deciding()) return kTimedOut;
  }
  // Without -m, success would tell the script that its event has come.
  return options.monitor ? EXIT_SUCCESS : EXIT_FAILURE;
}

/// Returns in the background process only.
void detach(const Options& options) {
  const bool needs_directory = std::ranges::any_of(
      options.paths, [](const std::string& path) { return !path.starts_with('/'); });
  if (::daemon(needs_directory ? 1 : 0, 0) != 0) sys::throw_errno("Couldn't run in the background");
}

}  // namespace

int run_inotifywait(int argc, char** argv) {
  Messages messages;  // Bad usage is reported on stderr, even with -s.
  try {
    const std::optional<Options> options = parse_options(argc, argv);
    if (!options) return EXIT_FAILURE;
    Output output(*options);
    EventSource source(*options);

    std::signal(SIGPIPE, SIG_IGN);
    std::signal(SIGIO, SIG_IGN);
    messages = options->messages;
    messages.status(options->recursive
                        ? "Setting up watches.  Beware: since -r was given, this may take a while!"
                        : "Setting up watches.");
    for (const std::string& path : options->paths) source.watch(path);
    // Only now, so that the caller's next command is already watched.
    if (options->daemon) detach(*options);
    messages.status("Watches established.");
    return print_events(*options, source, output);
  } catch (const sys::Error& error) {
    messages.problem(error.what());
    return EXIT_FAILURE;
  }
}

}  // namespace dirwatch::compat
