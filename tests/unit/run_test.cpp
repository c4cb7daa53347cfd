#include "run/run.h"

#include <csignal>
#include <utility>

#include "checks.h"
#include "fake_kernel.h"
#include "fake_sink.h"

namespace dirwatch::test {
namespace {

/// A run that prints the names of the files in /in, with a state. Like the event loop, it steps the
/// run only when something that the run asked for has come.
struct RunFixture {
  RunFixture() {
    disk.make_directory("/in");
    config.paths = {"/in"};
    config.quiet = config.catch_up = config.watch.keeps_state = true;
    config.delivery.state_file = "/state";
    config.delivery.output_file = "/log";
    config.delivery.records.format = "%f";
    config.checkpoint_period = 1h;
    sink->is_file = true;
  }
  ~RunFixture() { crash(); }

  Instant now() const { return Instant(disk.now.time_since_epoch()); }

  void start() {
    outcome.reset();
    run.emplace(
        config,
        Environment{.executor = executor,
                    .new_kernel = [this] { return kernel; },
                    .open_sink = [this](const std::vector<Segment>&) { return open_sink(); },
                    .store = store},
        now());
    pass(1s);
  }
  void crash() {
    run.reset();
    executor->jobs.clear();
    kernel->jobs.clear();
  }

  void pass(Duration time) {
    const Instant end = now() + time;
    for (int turns = 0; !outcome; ++turns) {
      REQUIRE_MESSAGE(turns < 10'000, "the run never goes to sleep");
      const bool has_events = run->awaits_events() && !disk.queue.empty();
      const bool is_woken =
          std::exchange(executor->woken, false) | std::exchange(kernel->woken, false);
      if (is_woken || has_events || run->next_step() <= now()) {
        outcome = run->step(now(), has_events);
      } else if (!kernel->jobs.empty()) {
        executor->jobs.swap(kernel->jobs);
        executor->run_one();
        executor->jobs.swap(kernel->jobs);
      } else if (disk_hangs || !executor->run_one()) {
        if (now() >= end) return;
        disk.now += std::min(run->next_step(), end) - now();
      }
    }
  }
  void put(const std::string& name) {
    disk.put("/in/" + name);
    pass(100ms);
  }
  /// The id of the reply, which is empty until there is one.
  std::shared_ptr<std::optional<MessageId>> send(Verb verb) {
    auto id = std::make_shared<std::optional<MessageId>>();
    run->controller().take(
        {verb}, [id](const Reply& reply) { *id = reply.id; }, now());
    executor->wake();
    pass(100ms);
    return id;
  }
  void signal() {
    run->lifecycle().on_signal(SIGTERM, now());
    pass(100ms);
  }

  Phase phase() { return run->lifecycle().phase(); }
  Words saved() const {
    Words names;
    store->visit("/in",
                 [&](const KnownFile& file) { names.emplace_back(sys::base_name(file.path)); });
    return names;
  }

  const std::shared_ptr<FakeKernel> kernel = std::make_shared<FakeKernel>();
  FakeDisk& disk = kernel->disk;
  const std::shared_ptr<JobQueue> executor = std::make_shared<JobQueue>();
  const std::shared_ptr<FakeSink> sink = std::make_shared<FakeSink>();
  const std::shared_ptr<Store> store = std::make_shared<Store>();
  std::function<std::shared_ptr<Sink>()> open_sink = [this] { return sink; };
  bool disk_hangs = false;  ///< The one with the log and the state.
  Config config;
  std::optional<Run> run;
  std::optional<Outcome> outcome;
};

void throw_full() {
  throw sys::Error("the disk is full");
}

}  // namespace

TEST_CASE("no phase leads back from the way out, and each but the last can be left for it") {
  for (int number = 0; number <= static_cast<int>(Phase::Over); ++number) {
    const auto phase = static_cast<Phase>(number);
    const bool is_exiting = (phases(phase) & kExiting) != 0;
    const bool may_drain = (phases(phase) & phases_before(Phase::Draining)) != 0;
    CHECK(is_exiting != (may_drain && phase != Phase::CatchingUp));
    if (!is_exiting) CHECK((phases_before(phase) & kExiting) == 0);
  }
}

TEST_CASE_FIXTURE(RunFixture, "a checkpoint syncs the records, then commits, then publishes") {
  start();
  put("a");
  Words calls;
  sink->observe = [&](std::string_view call) {
    calls.push_back(sys::formatted("{} {}", call, saved().size()));
  };
  CHECK(*send(Verb::Checkpoint) == MessageId(Verb::Checkpoint));
  CHECK(calls == Words{"sync 0", "publish 1"});
}

TEST_CASE_FIXTURE(RunFixture,
                  "a crash and a reset repeat what came after the checkpoint, and nothing else") {
  start();
  put("a");
  send(Verb::Checkpoint);
  put("b");
  SUBCASE("crash") {
    crash();
    start();
  }
  SUBCASE("reset") {
    CHECK(*send(Verb::Reset) == MessageId(Verb::Reset));
  }
  put("c");
  CHECK(sink->text == "a\nb\nb\nc\n");
}

TEST_CASE_FIXTURE(RunFixture,
                  "a failed write saves what came before it, and its reset waits for the delay") {
  start();
  put("a");
  sink->before_write = throw_full;
  put("b");
  sink->before_write = [] {};
  CHECK(phase() == Phase::BackingOff);
  CHECK(saved() == Words{"a"});
  pass(config.delivery.retry_delay);
  CHECK(phase() == Phase::Running);
  CHECK(sink->text == "a\nb\n");
}

TEST_CASE_FIXTURE(RunFixture, "a sync that fails saves nothing that it was to vouch for") {
  start();
  put("a");
  sink->observe = [](std::string_view) { throw_full(); };
  CHECK(*send(Verb::Checkpoint) == MessageId(Refusal::CheckpointFailed));
  CHECK(saved().empty());
}

TEST_CASE_FIXTURE(RunFixture, "resets that do not help end in a halt") {
  config.max_resets = 2;
  sink->before_write = throw_full;
  SUBCASE("which is status 3") {
    start();
    open_sink = []() -> std::shared_ptr<Sink> { throw sys::Error("the log has gone"); };
    put("a");
    pass(1min);
    CHECK(outcome.value().status == ExitStatus::Undelivered);
  }
  SUBCASE("which, with a socket, lasts until the command") {
    config.control_socket = "socket";
    start();
    put("a");
    pass(1h);
    CHECK(phase() == Phase::Halted);
    CHECK(run->lifecycle().resets() == 2);
    sink->before_write = [] {};
    CHECK(*send(Verb::Reset) == MessageId(Verb::Reset));
    CHECK(sink->text == "a\n");
  }
}

TEST_CASE_FIXTURE(RunFixture, "a reset that overtakes a checkpoint loses nothing") {
  start();
  put("a");
  disk_hangs = true;
  const auto checkpoint = send(Verb::Checkpoint);
  put("b");
  const auto reset = send(Verb::Reset);
  CHECK_FALSE(reset->has_value());
  disk_hangs = false;
  pass(1s);
  CHECK(*checkpoint == MessageId(Verb::Checkpoint));
  CHECK(*reset == MessageId(Verb::Reset));
  CHECK(sink->text == "a\nb\n");
}

TEST_CASE_FIXTURE(RunFixture, "a shortage costs no reset") {
  start();
  sink->before_write = [] { throw sys::Shortage("no descriptor"); };
  put("a");
  pass(10s);
  sink->before_write = [] {};
  pass(1s);
  CHECK(sink->text == "a\n");
  CHECK(run->lifecycle().resets() == 0);
}

TEST_CASE_FIXTURE(RunFixture, "a file that was closed before the signal is reported and saved") {
  start();
  disk.put("/in/a");
  signal();
  CHECK(outcome.value().signal == SIGTERM);
  CHECK(sink->text == "a\n");
  CHECK(saved() == Words{"a"});
}

TEST_CASE_FIXTURE(RunFixture, "a signal during a reset ends the run, and what is owed stays so") {
  start();
  sink->before_write = throw_full;
  put("a");
  signal();
  CHECK(outcome.value().status == ExitStatus::Error);
  CHECK(saved().empty());
}

TEST_CASE_FIXTURE(RunFixture,
                  "a disk that hangs holds up the exit, but neither status nor a second signal") {
  start();
  disk_hangs = true;
  put("a");
  signal();
  pass(1min);
  REQUIRE_FALSE(outcome);
  CHECK(*send(Verb::Status) == MessageId(Verb::Status));
  CHECK(*send(Verb::Stop) == MessageId(Refusal::Exiting));
  SUBCASE("a second signal") {
    signal();
    pass(2s);
  }
  SUBCASE("the time limits") {
    pass(2 * config.drain_timeout);
  }
  CHECK(outcome.value().status == ExitStatus::Undelivered);
  CHECK(saved().empty());
}

TEST_CASE_FIXTURE(
    RunFixture, "a pipe that nobody empties times the drain out, and only what it took is saved") {
  config.delivery.output_file.clear();
  sink->is_file = false;
  sink->room = 2;
  start();
  put("a");
  put("b");
  signal();
  pass(config.drain_timeout);
  CHECK(outcome.value().status == ExitStatus::Undelivered);
  CHECK(saved() == Words{"a"});
}

}  // namespace dirwatch::test
