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
#include "watch/disk/linux_kernel.h"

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
  const auto store = std::make_shared<Store>(file, Store::Access::Own);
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

/// The event loop: gives a Run the real system, and sleeps until there is something for it.
class Session {
 public:
  explicit Session(const Config& config) : config_(config) {
    if (config.pid) process_.emplace(*config.pid);
    if (config.shows_top) top_.emplace(config, run_.pipeline(), tally_);
  }

  Outcome loop() {
    for (;; poller_.wait()) {
      const Instant now = std::chrono::steady_clock::now();
      if (authors_) authors_->step(now, poller_);
      take_signals(now);
      if (poller_.found(pool_->fd()) != 0) pool_->clear();
      if (watches_reader_ && (poller_.found(STDOUT_FILENO) & (POLLERR | POLLHUP)) != 0) {
        watches_reader_ = false;
        run_.lifecycle().on_failure({Failure::Kind::ReaderGone, ""});
      }
      if (process_ && process_->has_ended(poller_, now)) {
        process_.reset();
        run_.lifecycle().on_process_end();
      }
      if (const std::optional<Outcome> outcome =
              run_.step(now, poller_.found(kernel_->events_fd()) != 0)) {
        if (top_) top_->finish();
        return *outcome;
      }
      if (top_) top_->step(now, poller_);
      if (server_) {
        server_->step(poller_, now, [&](const Request& request, Responder respond) {
          run_.controller().take(request, std::move(respond), now);
          poller_.wake_now();
        });
      }
      heap_.step(now, run_.pipeline().traffic());
      prepare();
    }
  }

 private:
  Environment environment() {
    // Each watcher has a kernel of its own, so that a scan that is stuck cannot add watches behind
    // its back.
    return {.executor = pool_,
            .new_kernel =
                [this] { return kernel_ = linux_kernel(config_.watch.uses_inotify(), pool_); },
            .open_sink = std::bind_front(&open_sink, config_.delivery),
            .store = store_,
            .authors = authors_.get(),
            .observe = config_.shows_top ? std::bind_front(&Tally::add, &tally_)
                                         : decltype(Environment::observe)()};
  }

  void take_signals(Instant now) {
    if (poller_.found(signals_.fd()) == 0) return;
    while (const std::optional<sys::Signal> signal = signals_.take()) {
      const int number = signal->number;
      if (number == SIGINT && signal->is_from_kernel) {
        run_.lifecycle().on_interrupt(now);
      } else if (number == SIGUSR1 || number == SIGUSR2) {
        run_.controller().take({number == SIGUSR1 ? Verb::Stop : Verb::Resume}, {}, now);
      } else if (number == SIGHUP && !config_.delivery.output_file.empty()) {
        run_.pipeline().reopen_output();
      } else if (number != SIGHUP || !sys::is_ignored(SIGHUP)) {
        run_.lifecycle().on_signal(number, now);
      }
    }
  }

  void prepare() {
    poller_.add(signals_.fd(), POLLIN);
    poller_.add(pool_->fd(), POLLIN);
    if (watches_reader_) poller_.add(STDOUT_FILENO, 0);
    if (const int fd = run_.pipeline().recorder().output().blocked_fd(); fd >= 0) {
      poller_.add(fd, POLLOUT);
    }
    if (run_.awaits_events()) poller_.add(kernel_->events_fd(), POLLIN);
    if (process_) process_->prepare(poller_);
    if (authors_) authors_->prepare(poller_);
    if (top_) top_->prepare(poller_);
    poller_.wake_at(std::min(run_.next_step(), heap_.next_step()));
    if (!sys::flush_log()) poller_.add(STDERR_FILENO, POLLOUT);
  }

  const Config& config_;
  const std::unique_ptr<Authors> authors_ = open_authors(config_);
  // What says that another dirwatch is running comes before anything that cleans up after one.
  const std::shared_ptr<Store> store_ = for_good(open_store(config_));
  const std::unique_ptr<ControlServer> server_ =
      config_.control_socket.empty() ? nullptr
                                     : std::make_unique<ControlServer>(config_.control_socket);
  const std::shared_ptr<sys::ThreadPool> pool_ = for_good(std::make_shared<sys::ThreadPool>());
  std::shared_ptr<Kernel> kernel_;
  Tally tally_;
  Run run_{config_, environment(), std::chrono::steady_clock::now()};
  // Up to here SIGINT and SIGTERM kill, since opening a FIFO can wait for ever.
  sys::SignalQueue signals_{SIGINT, SIGTERM, SIGHUP, SIGUSR1, SIGUSR2};
  bool watches_reader_ = config_.delivery.uses_stdout() && stdout_has_reader();
  std::optional<sys::ProcessWatch> process_;  ///< For --pid, until it has ended.
  std::optional<Top> top_;
  sys::HeapTrimmer heap_;
  sys::Poller poller_;
};

}  // namespace

Outcome run_session(Config config) {
  sys::require_statx();
  if (config.delivery.dry_run) config.delivery.output_file.clear();  // Its records go to stdout.
  if (config.must_exist && config.init_delay == 0s) require_paths(config.paths);
  if (!config.delivery.output_file.empty()) sys::block_signals({SIGHUP});
  // A command that held --ready-fd open would keep its reader from seeing the end.
  if (config.ready_fd > STDERR_FILENO) ::fcntl(*config.ready_fd, F_SETFD, FD_CLOEXEC);
  std::signal(SIGIO, SIG_IGN);    // From a lease that someone breaks.
  std::signal(SIGXFSZ, SIG_IGN);  // The write fails instead, and can be explained.
  std::signal(SIGCHLD, SIG_DFL);  // If ignored, commands would leave no exit status.
  if (const DeliveryOptions& it = config.delivery;
      it.keeps_state() && !it.dry_run && !(it.exec.empty() && it.exec_batch.empty())) {
    sys::StderrTap::enable();
  }
  return Session(config).loop();
}

}  // namespace dirwatch
