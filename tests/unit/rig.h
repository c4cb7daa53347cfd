#pragma once

#include "fake_kernel.h"
#include "watch/watcher.h"

namespace dirwatch::test {

/// A watcher of the directory /w/in on a fake kernel. Like the event loop, the rig steps it only
/// when something that it asked for has come, so a wake-up that it forgets is a failure.
class Rig final : private WatchListener {
 public:
  static constexpr const char* kPath = "/w/in";

  /// Options that report both groups of events, at any depth.
  static WatchOptions everything();

  explicit Rig(const WatchOptions& options = everything());
  /// The run after `earlier`, which has crashed: the same disk and state, and these PATHs.
  Rig(const WatchOptions& options, Rig& earlier, const std::vector<std::string>& paths);
  ~Rig() override;

  void start(ScanMode mode = ScanMode::Report);
  /// Runs one background job or one step. Returns false if nothing is due.
  bool turn();
  void run_for(Duration time);
  /// Lets time pass for the disk, with the watcher asleep.
  void sleep(Duration time) { disk.now += time; }
  /// The events since the last call, as "EVENT path below PATH".
  std::vector<std::string> take();

  /// Runs for a time, and takes the events.
  std::vector<std::string> after(Duration time) {
    run_for(time);
    return take();
  }
  /// Starts, and drops the events of the scan.
  void start_quietly() {
    start();
    after(1s);
  }

  const std::shared_ptr<FakeKernel> kernel = std::make_shared<FakeKernel>();
  FakeDisk& disk = kernel->disk;
  bool is_stalled = false;
  std::vector<Change> events;
  std::vector<Entry> unreported;
  std::vector<std::string> warnings;
  std::vector<std::string> status_lines;
  /// Each change counts as delivered and saved at once.
  std::map<std::string, Change> state;
  std::function<void(const Change&)> observe = [](const Change&) {};
  Watcher watcher;

 private:
  Instant now() const { return Instant(disk.now.time_since_epoch()); }

  void save(const Change& change);

  bool has_room_for_changes() const override { return !is_stalled; }
  void on_change(Entry&& entry) override;
  void on_warning(const std::string& message) override { warnings.push_back(message); }
  void on_status(const std::string& message) override { status_lines.push_back(message); }
  Recall recaller() override;
  std::set<std::string> recall_mounts() override { return {}; }
  void on_mount(const std::string& /*mount_point*/) override {}
};

/// The run after a kill -9, with a state that has all that was reported, and the same observer.
std::unique_ptr<Rig> restarted(std::unique_ptr<Rig> earlier, const WatchOptions& options,
                               const std::vector<std::string>& paths);

}  // namespace dirwatch::test
