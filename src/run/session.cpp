#include "run/session.h"

#include <csignal>

#include "run/controller.h"
#include "run/ending.h"
#include "sys/error.h"
#include "sys/heap.h"
#include "sys/log.h"
#include "sys/signals.h"

namespace dirwatch {
namespace {

template <typename Resource>
std::unique_ptr<Resource> open_if_named(const std::string& path) {
  return path.empty() ? nullptr : std::make_unique<Resource>(path);
}

/// The event loop. Every part does what is due when it is stepped, and says what it waits for.
class Session {
 public:
  explicit Session(const Config& config) : config_(config) {}

  Outcome run() {
    for (;; poller_.wait()) {
      now_ = std::chrono::steady_clock::now();
      take_signals();
      try {
        step();
      } catch (const sys::Error& error) {
        ending_.on_error(error.what(), now_);
      }
      const std::optional<Outcome> outcome = ending_.step(now_);
      if (ending_.has_begun()) controller_.close();
      if (outcome) return *outcome;
      prepare();
    }
  }

 private:
  void take_signals() {
    if (poller_.found(signals_.fd()) == 0) return;
    while (const std::optional<int> number = signals_.take()) {
      if (number == SIGUSR1 || number == SIGUSR2) {
        controller_.take_signal(number == SIGUSR1 ? Verb::Stop : Verb::Resume);
      } else if (number == SIGHUP && !config_.delivery.output_file.empty()) {
        if (!pipeline_.is_suspended()) delivery_.reopen_output();
      } else if (number != SIGHUP || !sys::is_ignored(SIGHUP)) {
        ending_.on_signal(*number, now_);
      }
    }
  }

  void step() {
    if (ending_.wants_events()) pipeline_.watch(now_, poller_);
    const Watcher& watcher = pipeline_.watcher();
    announcer_.show_progress(now_, watcher.scanning() && ending_.wants_events(),
                             watcher.files_listed());
    set_flow();
    delivery_.collect(now_, poller_);
    keeper_.checkpoint_if_due(now_);
    delivery_.start();
    if (!ending_.has_begun()) controller_.step(now_);
    if (server_) {
      for (const ControlServer::Call& call : server_->collect(poller_, now_)) {
        controller_.take(call, now_);
        poller_.wake_now();
      }
    }
    if (!ending_.has_begun()) keeper_.recover(now_);
    heap_.step(now_, pipeline_.traffic());
  }

  void set_flow() { delivery_.set_flow(std::max(ending_.flow(), controller_.flow())); }

  void prepare() {
    set_flow();
    poller_.add(signals_.fd(), POLLIN);
    if (ending_.wants_events()) pipeline_.prepare(poller_);
    delivery_.prepare(poller_);
    if (server_) server_->prepare(poller_);
    if (!ending_.has_begun()) poller_.wake_at(keeper_.next_recovery());
    poller_.wake_at(std::min({keeper_.next_checkpoint(), controller_.next_step(),
                              ending_.next_step(), announcer_.next_progress(), heap_.next_step()}));
    sys::flush_log(poller_);
  }

  const Config& config_;
  Instant now_ = std::chrono::steady_clock::now();
  // What says that another dirwatch is running comes before anything that cleans up after one.
  const std::unique_ptr<State> state_ = open_if_named<State>(config_.delivery.state_file);
  const std::unique_ptr<ControlServer> server_ =
      open_if_named<ControlServer>(config_.control_socket);
  Pipeline pipeline_{config_, state_.get()};
  Delivery& delivery_ = pipeline_.delivery();
  // Up to here SIGINT and SIGTERM kill, since opening a FIFO can wait for ever.
  sys::SignalQueue signals_{SIGINT, SIGTERM, SIGHUP, SIGUSR1, SIGUSR2};
  Announcer announcer_{config_};
  Keeper keeper_{config_, pipeline_, now_};
  Controller controller_{config_, pipeline_, keeper_, announcer_, server_.get(), now_};
  Ending ending_{config_, pipeline_, keeper_, announcer_, now_};
  sys::HeapTrimmer heap_;
  sys::Poller poller_;
};

}  // namespace

Outcome run_session(const Config& config) {
  if (config.must_exist && config.init_delay == 0s) require_paths(config.paths);
  if (!config.delivery.output_file.empty()) sys::block_signals({SIGHUP});
  std::signal(SIGIO, SIG_IGN);    // From a lease that someone breaks.
  std::signal(SIGXFSZ, SIG_IGN);  // The write fails instead, and can be explained.
  std::signal(SIGCHLD, SIG_DFL);  // If ignored, commands would leave no exit status.
  return Session(config).run();
}

}  // namespace dirwatch
