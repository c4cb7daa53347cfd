#pragma once

#include "content/content_filter.h"
#include "run/announcer.h"
#include "run/recorder.h"
#include "sys/log.h"
#include "watch/watcher.h"

namespace dirwatch {

using deliver::Delivery;
using deliver::kKillGrace;

/// Joins the stages: the watcher's changes go to delivery, by way of the content filter if there is
/// one, and its receipts to the recorder. It keeps the PATHs, and whether they are to be watched,
/// across resets.
class Pipeline final : private WatchListener, private DeliveryListener {
 public:
  enum class StartKind : uint8_t { Start, Resume };

  Pipeline(const Config& config, Environment environment, Instant now);

  Watcher& watcher() const { return *watcher_; }
  Delivery& delivery() const { return *delivery_; }
  Recorder& recorder() const { return *recorder_; }
  Output& output() const { return recorder_->output(); }
  /// Null without --state.
  State* state() const { return environment_.store ? &recorder_->state() : nullptr; }
  const std::shared_ptr<sys::Executor>& executor() const { return environment_.executor; }
  WallTime wall_time() const { return environment_.system.files->now(); }

  void watch(Instant now, bool has_events);
  void deliver(Instant now, Flow flow);
  Instant next_step(bool watches, Flow flow) const;
  /// Whether delivery has had its turn under this flow, with no checkpoint in its way.
  bool has_run_under(Flow flow) const { return flow_ == flow && !recorder_->holds_commands(); }
  std::optional<Failure> take_failure();
  void reopen_output();

  /// Only says what is wanted, until proceed().
  void start(StartKind start_kind);
  /// Has the watcher report all that has happened, and then pause until Watcher::carry_on().
  /// Returns whether it has got there, which stop(), add() and remove() need.
  bool catch_up(bool polls);
  void stop();
  /// A job that returns the PATH in its clean form, and prepares delivery for it to be added or
  /// removed. It throws if the PATH does not go with the destinations.
  std::function<deliver::Target()> resolver(const std::string& typed, bool adds) const;
  void add(const std::string& path);
  void remove(const std::string& path);
  bool has_path(const std::string& path) const;
  /// A job that returns the path in its clean form, with the file that is there.
  std::function<deliver::Target()> finder(const std::string& typed) const;

  bool is_started() const { return start_kind_.has_value(); }
  /// Whether every watch and baseline that can be had now is in place.
  bool is_settled() const { return watcher_->stopped() || watcher_->established(); }
  /// Whether the content filter has passed on all that it was given, or can pass on no more.
  bool is_filtered() const { return !is_comparing() || !delivery_->has_room(); }
  /// Whether all that the scans have found has reached delivery.
  bool scan_reported() const {
    return (watcher_->scan_reported() || !takes_changes_) && !is_comparing();
  }
  bool lacks_baseline() const;
  /// Takes note that the watches are established. Returns whether the state has a new baseline.
  bool note_baselines();

  /// Drops all further changes, which the next run finds. Watching goes on, since delivery asks
  /// about writers.
  void refuse_changes() { takes_changes_ = false; }
  /// Ends every batch, once no command runs.
  void close();
  /// Ends watching and all commands.
  void suspend();
  /// Goes on from the last checkpoint, if the recorder has got back there. Returns whether it has.
  bool resume();
  /// Has the watcher start, if that is wanted.
  void proceed();

  /// Whether no command runs and no record is unwritten, or about to be made.
  bool is_drained() const;
  /// Whether nothing more will happen without a new change, but for the end of a batch.
  bool is_idle() const {
    return is_drained() && delivery_->is_idle() && (!content_ || content_->is_idle());
  }
  /// Changes with each record and each job, but not when delivery only looks at the disk, as it
  /// keeps doing for a guess or a companion.
  uint64_t work_done() const { return recorder_->delivered() + delivery_->counts().jobs; }
  /// The files that may be unfinished, or wait for a companion.
  size_t held() const { return watcher_->statistics().held_files + delivery_->counts().parked; }
  uint64_t queued() const { return delivery_->counts().queued + output().unacknowledged(); }
  /// The same, with what delivery had left when it was closed, and what is still being compared.
  uint64_t undelivered() const {
    return std::max(left_at_close_, queued()) + (content_ ? content_->waiting() : 0);
  }
  /// The events that have failed, and that no reset has brought back.
  uint64_t failed() const { return earlier_failures_ + delivery_->counts().failed; }
  /// The events that have passed through, of any kind.
  uint64_t traffic() const { return traffic_; }
  uint64_t overflows() const { return earlier_overflows_ + watcher_->statistics().overflows; }
  size_t requested_paths() const override { return paths_.size(); }
  size_t available_paths() const override { return watcher_->statistics().available_paths; }

 private:
  // For the watcher.
  bool has_room_for_changes() const override {
    return content_ ? content_->has_room() : delivery_->has_room();
  }
  void on_change(Entry&& entry) override;
  void on_private_name(Change&& found) override { delivery_->add_leftover(found, now_); }
  void on_warning(const std::string& message) override { sys::log_line(message); }
  void on_status(const std::string& message) override { say(config_, message); }
  void on_line(const std::string& line) override { output().take_line(line); }
  bool counts_as_ready(const std::string& path) const override {
    return !config_.awaits_news() || reported_.contains(path);
  }
  bool is_comparing() const override { return content_ && !content_->is_caught_up(); }
  Authors* authors() const override { return environment_.authors; }
  Recall recaller() override { return recorder_->state().recaller(); }
  std::set<std::string> recall_mounts() override { return recorder_->state().mounts(); }
  void on_mount(const std::string& point) override { recorder_->state().note_mount(point); }

  // For delivery.
  bool has_room() const override { return output().has_room(); }
  void on_receipt(Receipt&& receipt) override;
  void on_scan_end(const std::string& batch) override { output().end_scan(batch); }
  void on_batch_end(const std::string& batch) override { output().end_batch(batch); }
  void on_failure(const std::string& place, const std::optional<Receipt>& failure) override {
    recorder_->note_failure(place, failure);
  }
  void on_companion_use(const CompanionUse& use, bool stands) override {
    if (state() != nullptr) state()->note_use(use, stands);
  }
  void on_guess_checked(const std::string& kept_at) override { state()->drop_guess(kept_at); }
  bool on_moved(const Change& file) override { return !watcher_->feedback().forget(file); }
  void on_failed(const Change& file) override { watcher_->feedback().renew(file); }
  void describe(Change& file) override { watcher_->feedback().describe(file); }
  bool has_news(const std::string& path) override {
    return is_on_its_way(path) || watcher_->feedback().has_news(path);
  }
  bool is_coming(const std::string& path) const override {
    return is_on_its_way(path) || !watcher_->scan_reported();
  }
  bool is_on_its_way(const std::string& path) const {
    return delivery_->is_taking_in(path) || (content_ && content_->has_close(path));
  }

  Flow allowed(Flow flow) const { return recorder_->holds_commands() ? Flow::Hold : flow; }
  void pass_on(Entry&& entry);
  void renew_watcher();
  void renew_delivery(const Ledger& ledger);
  void recall_hashes(const std::string& path);
  ScanMode mode_for(const std::string& path, StartKind start_kind);

  const Config& config_;
  const Environment environment_;
  std::vector<std::string> paths_;
  std::set<std::string> reported_;  ///< The added files that are still there, for --until ready.
  std::shared_ptr<deliver::Actions> actions_;
  std::unique_ptr<Recorder> recorder_;
  std::unique_ptr<Delivery> delivery_;
  std::unique_ptr<ContentFilter> content_;  ///< Only for --compare content.
  std::unique_ptr<Watcher> watcher_;

  Instant now_;
  Flow flow_ = Flow::Hold;
  std::optional<StartKind> start_kind_;
  bool told_of_batch_ = false;  ///< take_failure() has returned this delivery's failed batch.
  bool takes_changes_ = true;
  uint64_t left_at_close_ = 0;
  size_t markers_due_ = 0;  ///< So many SCAN_END records follow the scan that is under way.
  uint64_t earlier_failures_ = 0;
  uint64_t traffic_ = 0;
  uint64_t earlier_overflows_ = 0;
};

}  // namespace dirwatch
