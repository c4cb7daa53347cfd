#pragma once

#include "deliver/delivery.h"
#include "run/config.h"
#include "state/state.h"
#include "watch/linux_kernel.h"
#include "watch/watcher.h"

namespace dirwatch {

/// Joins the three stages: the watcher's events go to delivery, and what that acknowledges goes to
/// the state. It keeps the PATHs, and whether they are to be watched, across resets.
class Pipeline final : private WatchListener, private DeliveryListener {
 public:
  enum class Cue : uint8_t { Start, Resume };

  /// It begins suspended. `state` may be null.
  Pipeline(const Config& config, State* state);

  Watcher& watcher() { return *watcher_; }
  Delivery& delivery() { return delivery_; }
  State* state() const { return state_; }

  void watch(Instant now, const sys::Poller& poller);
  void prepare(sys::Poller& poller) const;

  void start(Cue cue);
  /// Has the watcher report all that has happened, and then pause until carry_on(). Returns whether
  /// it has got there, which stop(), add() and remove() need.
  bool catch_up(bool polls);
  void carry_on();
  void stop();
  /// Throws, having changed nothing, if the PATH does not go with the destinations.
  void add(const std::string& path);
  void remove(const std::string& path);
  bool has_path(const std::string& path) const;

  bool is_started() const { return cue_.has_value(); }
  /// Whether every watch and baseline that can be had now is in place.
  bool is_settled() const { return watcher_->stopped() || watcher_->established(); }
  bool lacks_baseline() const;
  /// Takes note that the watches are established. Returns whether the state has a new baseline.
  bool note_baselines();

  /// Ends watching and all commands. Until proceed(), start() and stop() only say what is wanted.
  void suspend();
  /// Returns to the last checkpoint, once no command runs. Throws if the output cannot be opened.
  void rewind();
  void proceed();
  bool is_suspended() const { return suspended_; }

  /// Makes the deliveries so far durable. Throws if a write fails.
  void checkpoint();
  uint64_t delivered() const { return delivered_; }
  /// As of the last checkpoint.
  uint64_t committed() const { return committed_; }
  /// The events that have passed through, of any kind.
  uint64_t traffic() const { return traffic_; }
  uint64_t overflows() const { return earlier_overflows_ + watcher_->overflows(); }
  size_t requested_paths() const override { return paths_.size(); }
  size_t available_paths() const override { return watcher_->available_paths(); }

 private:
  bool has_room() const override { return delivery_.has_room(); }
  void on_change(Change&& change) override { on_event({std::move(change)}); }
  void on_unreported(Receipt&& receipt) override;
  void on_scan_end() override { on_event({{.kind = EventKind::ScanEnd}}); }
  void on_event(Event&& event);
  void on_warning(const std::string& message) override;
  void recall(const std::string& path, const RecallVisitor& visit) override;
  std::set<std::string> recall_mounts() override;
  void on_mount(const std::string& mount_point) override;
  void on_delivered(const Event& event) override;
  bool on_moved(const Event& file) override { return !watcher_->forget(file); }
  void on_failed(const Event& file) override { watcher_->renew(file); }
  bool is_unfinished(std::string_view path) override { return watcher_->holds(path); }

  void renew_watcher();
  void owe_marker();
  ScanMode mode_for(const std::string& path, Cue cue);
  bool has_baseline(const std::string& path) const;

  const Config& config_;
  State* state_;
  std::vector<std::string> paths_;
  std::set<std::string> baselines_;  ///< Used without a state.
  Delivery delivery_;
  std::shared_ptr<LinuxKernel> kernel_;
  std::unique_ptr<Watcher> watcher_;

  Instant now_;
  std::optional<Cue> cue_;
  bool suspended_ = true;
  bool catching_up_ = false;
  size_t markers_owed_ = 0;
  uint64_t delivered_ = 0;
  uint64_t committed_ = 0;
  uint64_t traffic_ = 0;
  uint64_t earlier_overflows_ = 0;
};

}  // namespace dirwatch
