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
  ~Rig() override;

  void start(ScanMode mode = ScanMode::Report);
  /// Runs one background job or one step. Returns false if nothing is due.
  bool turn();
  void run_for(Duration time);
  /// Lets time pass for the disk, with the watcher asleep.
  void sleep(Duration time) { disk.now += time; }
  /// The events since the last call, as "EVENT path below PATH".
  std::vector<std::string> take();

  const std::shared_ptr<FakeKernel> kernel = std::make_shared<FakeKernel>();
  FakeDisk& disk = kernel->disk;
  bool is_stalled = false;
  std::vector<Change> events;
  std::vector<std::string> warnings;
  std::function<void(const Change&)> observe = [](const Change&) {};
  Watcher watcher;

 private:
  Instant now() const { return Instant(disk.now.time_since_epoch()); }

  bool has_room() const override { return !is_stalled; }
  void on_change(Change&& event) override;
  void on_unreported(Receipt&& /*receipt*/) override {}
  void on_scan_end() override {}
  void on_warning(const std::string& message) override { warnings.push_back(message); }
  Recall recaller() override { return {}; }
  std::set<std::string> recall_mounts() override { return {}; }
  void on_mount(const std::string& /*mount_point*/) override {}
};

}  // namespace dirwatch::test
