#include "run/session.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <csignal>

#include "control/server.h"
#include "run/run.h"
#include "run/top.h"
#include "sys/heap.h"
#include "sys/log.h"
#include "sys/process_watch.h"
#include "sys/signals.h"
#include "sys/stderr_tap.h"
#include "watch/disk/authors.h"

namespace dirwatch {
namespace {

/// Keeps an object for as long as the process lives.
template <typename Object>
std::shared_ptr<Object> for_good(const std::shared_ptr<Object>& object) {
  static auto& kept = *new std::shared_ptr(object);
  return kept;
}

/// It is never closed. With no transaction open that gains nothing, and a mount that hangs would
/// hold up the exit.
std::shared_ptr<Store> open_store(const Config& config) {
  const std::string& file = config.delivery.state_file;
  if (file.empty()) return nullptr;
  if (config.delivery.dry_run) {
    const bool is_new = sys::is_absent(sys::stat_path(file, sys::Follow::Yes).error);
    return is_new ? std::make_shared<Store>() : std::make_shared<Store>(file, Store::Access::Copy);
  }
  auto store = std::make_shared<Store>(file, Store::Access::Own);
  if (store->upgraded_from() > 0 && !config.quiet) {
    sys::log("Upgraded the state file {} from format {} to {}; older releases cannot read it.",
             file, store->upgraded_from(), kStateFormat);
  }
  return store;
}

/// --top names processes where it can, and says nothing where it cannot.
std::unique_ptr<Authors> open_authors(const Config& config) {
  const bool is_asked_for = config.delivery.records.shows_authors;
  if (!config.watch.uses_inotify() || !(is_asked_for || config.shows_top)) return nullptr;
  try {
    return std::make_unique<Authors>(is_asked_for);
  } catch (const sys::Error&) {
    if (is_asked_for) throw;
    return nullptr;
  }
}

bool stdout_has_reader() {
  struct stat info {};
  return ::fstat(STDOUT_FILENO, &info) == 0 && (S_ISFIFO(info.st_mode) || S_ISSOCK(info.st_mode));
}

void take_signal(const Config& config, Run& run, sys::Signal signal, Instant now) {
  const int number = signal.number;
  if (number == SIGINT && signal.is_from_kernel) {
    run.lifecycle().on_interrupt(now);
  } else if (number == SIGUSR1 || number == SIGUSR2) {
    run.controller().take({number == SIGUSR1 ? Verb::Stop : Verb::Resume}, {}, now);
  } else if (number == SIGHUP && !config.delivery.output_file.empty()) {
    run.pipeline().reopen_output();
  } else if (number != SIGHUP || !sys::is_ignored(SIGHUP)) {
    run.lifecycle().on_signal(number, now);
  }
}

/// The event loop: steps a Run, and sleeps until there is something for it.
Outcome loop(const Config& config, const Environment& environment, sys::ThreadPool& pool,
             std::optional<ControlServer>& server) {
  Run run(config, environment, std::chrono::steady_clock::now());
  Pipeline& pipeline = run.pipeline();
  // Up to here SIGINT and SIGTERM kill, since opening a FIFO can wait for ever.
  sys::SignalQueue signals{SIGINT, SIGTERM, SIGHUP, SIGUSR1, SIGUSR2};
  bool watches_reader = config.delivery.uses_stdout() && stdout_has_reader();
  std::optional<sys::ProcessWatch> process(config.pid);  // For --pid, until it has ended.
  std::optional<Top> top;
  if (config.shows_top) top.emplace(config, pipeline, *environment.tally);
  sys::HeapTrimmer heap;
  int events_fd = -1;

  for (sys::Poller poller;; poller.wait()) {
    const Instant now = std::chrono::steady_clock::now();
    if (environment.authors != nullptr) environment.authors->step(now, poller);
    if (poller.found(signals.fd()) != 0) {
      while (const auto signal = signals.take()) take_signal(config, run, *signal, now);
    }
    if (poller.found(pool.fd()) != 0) pool.clear();
    if (watches_reader && (poller.found(STDOUT_FILENO) & (POLLERR | POLLHUP)) != 0) {
      watches_reader = false;
      run.lifecycle().on_failure({Failure::Kind::ReaderGone, ""});
    }
    if (process && process->has_ended(poller, now)) {
      process.reset();
      run.lifecycle().on_process_end();
    }

    if (const auto outcome = run.step(now, poller.found(events_fd) != 0)) return *outcome;
    // The table comes before the last checkpoint, so that the state forgets nothing unseen.
    if (top && run.lifecycle().phase() == Phase::Saving) {
      if (!top->finish()) return run.lifecycle().outcome();
      top.reset();
    }
    if (top) top->step(now, poller);
    if (server) {
      server->step(poller, now, [&](const Request& request, Responder respond) {
        run.controller().take(request, std::move(respond), now);
        poller.wake_now();
      });
    }

    events_fd = run.awaits_events() ? pipeline.watcher().kernel()->events_fd() : -1;
    poller.add(events_fd, POLLIN);
    poller.add(signals.fd(), POLLIN);
    poller.add(pool.fd(), POLLIN);
    poller.add(pipeline.output().blocked_fd(), POLLOUT);
    if (watches_reader) poller.add(STDOUT_FILENO, 0);
    if (!sys::flush_log()) poller.add(STDERR_FILENO, POLLOUT);
    if (process) process->prepare(poller);
    if (environment.authors != nullptr) environment.authors->prepare(poller);
    poller.wake_at(std::min(run.next_step(), heap.step(now, pipeline.traffic())));
  }
}

}  // namespace

Outcome run_session(const Config& config) {
  const DeliveryOptions& delivery = config.delivery;
  sys::require_statx();
  if (config.must_exist && config.init_delay == 0s) require_paths(config.paths);
  if (!delivery.output_file.empty()) sys::block_signals({SIGHUP});
  // A command that held --ready-fd open would keep its reader from seeing the end.
  if (config.ready_fd > STDERR_FILENO) ::fcntl(*config.ready_fd, F_SETFD, FD_CLOEXEC);
  std::signal(SIGIO, SIG_IGN);    // From a lease that someone breaks.
  std::signal(SIGXFSZ, SIG_IGN);  // The write fails instead, and can be explained.
  std::signal(SIGCHLD, SIG_DFL);  // If ignored, commands would leave no exit status.
  const bool has_command = !delivery.exec.empty() || !delivery.exec_batch.empty();
  if (delivery.keeps_state() && !delivery.dry_run && has_command) sys::StderrTap::enable();

  const std::unique_ptr<Authors> authors = open_authors(config);
  // What says that another dirwatch is running comes before anything that cleans up after one.
  const std::shared_ptr<Store> store = for_good(open_store(config));
  std::optional<ControlServer> server;
  if (!config.control_socket.empty()) server.emplace(config.control_socket);
  const auto pool = for_good(std::make_shared<sys::ThreadPool>());
  Tally tally;
  // Each watcher has a kernel of its own, so that a scan that is stuck cannot add watches behind
  // its back.
  const Environment environment{
      .executor = pool,
      .new_kernel = [&] { return linux_kernel(config.watch.uses_inotify(), pool); },
      .open_sink = std::bind_front(&open_sink, delivery),
      .store = store,
      .authors = authors.get(),
      .tally = config.shows_top ? &tally : nullptr};
  return loop(config, environment, *pool, server);
}

}  // namespace dirwatch
