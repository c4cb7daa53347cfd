#include "run/pipeline.h"

#include <algorithm>

#include "sys/log.h"

namespace dirwatch {

Pipeline::Pipeline(const Config& config, State* state)
    : config_(config),
      state_(state),
      paths_(config.paths),
      delivery_(config.delivery, *this, state != nullptr ? state->mark() : DeliveryMark()) {
  if (state != nullptr) {
    const std::set<std::string> given(paths_.begin(), paths_.end());
    for (std::string& path : state->added_paths()) {
      if (!given.contains(path)) paths_.push_back(std::move(path));
    }
  }
  delivery_.set_inputs(paths_);
  renew_watcher();
}

/// With a kernel of its own, so that a scan that is stuck cannot add watches behind its back.
void Pipeline::renew_watcher() {
  kernel_ = std::make_shared<LinuxKernel>(config_.watch.uses_inotify());
  watcher_ = std::make_unique<Watcher>(config_.watch, kernel_, static_cast<WatchListener&>(*this));
  for (const std::string& path : paths_) watcher_->add(path, ScanMode::Report);
  catching_up_ = false;
}

void Pipeline::watch(Instant now, const sys::Poller& poller) {
  now_ = now;
  watcher_->step(now, kernel_->woke(poller));
}

void Pipeline::prepare(sys::Poller& poller) const {
  kernel_->prepare(poller, watcher_->awaits_events());
  poller.wake_at(watcher_->next_step());
}

void Pipeline::start(Cue cue) {
  cue_ = cue;
  if (cue == Cue::Start) owe_marker();
  if (!suspended_) proceed();
}

void Pipeline::proceed() {
  suspended_ = catching_up_ = false;
  if (!cue_) return;
  watcher_->start([this, cue = *cue_](const std::string& path) { return mode_for(path, cue); });
}

ScanMode Pipeline::mode_for(const std::string& path, Cue cue) {
  const bool catches_up = config_.catch_up && has_baseline(path);
  const bool scans = config_.initial_scan && (cue == Cue::Start || config_.catch_up);
  if (!catches_up && !scans) return ScanMode::Absorb;
  // What is not delivered from here on is owed, even if the next run has no initial scan.
  if (state_ != nullptr) state_->note_baseline(path);
  return ScanMode::Report;
}

bool Pipeline::has_baseline(const std::string& path) const {
  return state_ != nullptr ? state_->has_baseline(path) : baselines_.contains(path);
}

bool Pipeline::lacks_baseline() const {
  return !std::ranges::all_of(paths_, [&](const std::string& path) { return has_baseline(path); });
}

bool Pipeline::note_baselines() {
  const bool is_news = state_ != nullptr && lacks_baseline();
  for (const std::string& path : paths_) {
    if (state_ != nullptr) {
      state_->note_baseline(path);
    } else {
      baselines_.insert(path);
    }
  }
  return is_news;
}

void Pipeline::owe_marker() {
  if (!config_.delivery.prints_markers) return;
  ++markers_owed_;
  watcher_->mark_scan_end();
}

bool Pipeline::catch_up(bool polls) {
  if (!watcher_->stopped() && !std::exchange(catching_up_, true)) watcher_->catch_up(polls);
  return watcher_->caught_up();
}

void Pipeline::carry_on() {
  catching_up_ = false;
  watcher_->carry_on();
}

void Pipeline::stop() {
  cue_.reset();
  catching_up_ = false;
  if (!watcher_->stopped()) watcher_->stop();
}

bool Pipeline::has_path(const std::string& path) const {
  return std::ranges::count(paths_, path) > 0;
}

void Pipeline::add(const std::string& path) {
  if (!has_path(path)) {
    std::vector<std::string> paths = paths_;
    paths.push_back(path);
    delivery_.set_inputs(paths);
    paths_ = std::move(paths);
    watcher_->add(path, mode_for(path, Cue::Start));
    if (cue_) owe_marker();
  }
  if (state_ != nullptr) state_->set_added(path, true);
}

void Pipeline::remove(const std::string& path) {
  std::erase(paths_, path);
  baselines_.erase(path);
  watcher_->remove(path);
  delivery_.set_inputs(paths_);
  if (state_ != nullptr) state_->set_added(path, false);
}

void Pipeline::suspend() {
  suspended_ = true;
  delivery_.abort(Job::kGrace);
  earlier_overflows_ = overflows();
  renew_watcher();
  for (size_t i = 0; i < markers_owed_; ++i) watcher_->mark_scan_end();
}

void Pipeline::rewind() {
  state_->roll_back();
  delivered_ = committed_;
  delivery_.restart(state_->mark(), committed_);
}

void Pipeline::checkpoint() {
  if (suspended_) {
    // Delivery is in no condition to vouch for anything, but the list of PATHs may have changed.
    if (state_ == nullptr) return;
    state_->roll_back();
    state_->commit(state_->mark());
    return;
  }
  if (state_ != nullptr || delivery_.awaits_checkpoint()) {
    const DeliveryMark mark = delivery_.sync();
    if (state_ != nullptr) state_->commit(mark);
  }
  committed_ = delivered_;
  delivery_.publish();
}

void Pipeline::on_event(Event&& event) {
  ++traffic_;
  if (event.kind == EventKind::ScanEnd) --markers_owed_;
  delivery_.accept(std::move(event), now_);
}

void Pipeline::on_unreported(Receipt&& receipt) {
  if (receipt.outcome == Receipt::Outcome::Retimed) receipt.change.kind = EventKind::Restamp;
  on_event({std::move(receipt.change), true, receipt.former_mtime});
}

void Pipeline::on_warning(const std::string& message) {
  sys::log_line(message);
}

void Pipeline::recall(const std::string& path, const RecallVisitor& visit) {
  if (state_ != nullptr) state_->recall(path, visit);
}

std::set<std::string> Pipeline::recall_mounts() {
  return state_ != nullptr ? state_->mounts() : std::set<std::string>();
}

void Pipeline::on_mount(const std::string& mount_point) {
  if (state_ != nullptr) state_->note_mount(mount_point);
}

void Pipeline::on_delivered(const Event& event) {
  if (event.is_for_user()) ++delivered_;
  if (state_ == nullptr) return;
  using enum Receipt::Outcome;
  state_->record({.change = event,
                  .outcome = event.kind == EventKind::Restamp ? Retimed : Noted,
                  .former_mtime = event.former_mtime});
}

}  // namespace dirwatch
