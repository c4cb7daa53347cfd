#pragma once

#include "fake_sink.h"
#include "fake_system.h"
#include "run/run.h"

namespace dirwatch::test {

/// A whole dirwatch on a fake disk: watcher, delivery and state. Like the event loop, the rig steps
/// it only when something that it asked for has come.
class Dirwatch {
 public:
  Dirwatch(std::shared_ptr<FakeKernel> kernel, FakeFiles::Locks& locks, Config config);
  ~Dirwatch() { stop(); }

  /// Options for PATHs below /w, at any depth, with or without a state.
  static Config config_for(std::vector<std::string> paths, bool keeps_state);

  void start();
  /// As a crash does. Between the two, the jobs that are under way run to their end in vain.
  void kill();
  void stop();
  bool is_running() const { return run && !outcome && !files->is_dead(); }

  /// Takes one step, or runs one job. Returns false if nothing is due. A job may call this, to let
  /// the event loop go on meanwhile.
  bool turn(bool with_jobs = true);
  Instant now() const { return Instant(kernel_->disk.now.time_since_epoch()); }
  Instant next_step() const { return is_running() ? run->next_step() : kNever; }

  Config config;
  FakeProcess::Command command;
  /// Called as the job for a work item is ordered. Its result lives until that is concluded.
  std::function<std::shared_ptr<void>()> on_order = [] { return nullptr; };
  /// Called with each start's file operations, once the destinations are prepared.
  std::function<void(FakeFiles&)> on_start = [](FakeFiles&) {};
  /// Called when a reset drops the watcher, whatever has caused it.
  std::function<void()> on_reset = [] {};
  const std::shared_ptr<FakeSink> sink = std::make_shared<FakeSink>();
  const std::shared_ptr<Store> store;
  std::shared_ptr<FakeFiles> files;
  std::optional<Run> run;
  std::optional<Outcome> outcome;
  /// What on_order() has given for the job that is making a call just now, if it is for one.
  void* current_order = nullptr;

 private:
  /// A dirwatch that polls has no inotify, and must not read the events of one that has.
  template <typename Action>
  void on_its_own(Action action);

  const std::shared_ptr<FakeKernel> kernel_;
  FakeFiles::Locks& locks_;
  const std::shared_ptr<JobQueue> executor_ = std::make_shared<JobQueue>();
  std::deque<std::function<void()>> scans_;
  void* last_order_ = nullptr;
  bool is_woken_ = false;
};

/// Sends stderr to a file for as long as it lives.
class CapturedLog {
 public:
  CapturedLog();
  ~CapturedLog();
  std::string take();

 private:
  sys::Fd file_;
  sys::Fd stderr_;
};

}  // namespace dirwatch::test
