#include "run/pipeline.h"

#include <algorithm>

#include "watch/disk/authors.h"

namespace dirwatch {
namespace {

/// The path at which a file in a destination has arrived. Only the history knows that for sure.
std::string arrival_of(const std::string& path, const deliver::Destination& at,
                       const std::string& first_path, const DeliveryOptions& options,
                       Store* store) {
  for (const Receipt& it : store != nullptr ? store->history() : std::vector<Receipt>()) {
    if (it.moved_to == path) return it.change.path;
  }
  const bool keeps_directories = !options.move_name && options.sets.filter->reaches(2);
  return sys::join(first_path, keeps_directories ? path.substr(sys::join(at.path, "").size())
                                                 : std::string(sys::base_name(path)));
}

/// Finds the file or folder at `path`, as it is in its PATH or would be if it were brought back. It
/// blocks.
deliver::Target target_at(std::string path, const std::vector<std::string>& paths,
                          const deliver::Actions& actions, Store* store) {
  deliver::Target target{path};
  const sys::FileInfo info = actions.system.files->stat(AT_FDCWD, path, sys::Follow::No);
  if (info.error != 0 || paths.empty()) return target;
  const auto root_of = [&] {
    return std::ranges::find_if(paths,
                                [&](const std::string& it) { return sys::is_within(path, it); });
  };
  for (const deliver::Destination* at : actions.destinations()) {
    const bool is_watched = root_of() != paths.end() && root_of()->size() > at->path.size();
    if (!sys::is_within(path, at->path) || is_watched) continue;
    if (path == at->path || (actions.output && at == &*actions.output)) return target;
    path = arrival_of(path, *at, paths.front(), actions.options, store);
    break;
  }
  const auto root = root_of();
  if (root == paths.end()) return target;
  const bool is_root = path == *root;
  const bool is_on_top = sys::parent_of(path) == *root;
  const bool is_folder = info.type == FileType::Directory;
  const bool has_folders = actions.options.sets.folders;
  if (is_folder && !(has_folders && is_on_top)) return target;
  const Change& file = target.file.emplace(
      Change::at(*root, std::move(path), is_folder ? info.type : FileType::File));
  // A file in a destination was selected once, though --move-name may have changed its name.
  const bool passes_filters =
      is_root || file.path != target.path ||
      (is_folder ? actions.options.sets.filter->allows_directory(file.slash_below())
                 : actions.selects(file, info));
  target.is_selected = passes_filters && (is_root || is_on_top || !has_folders) &&
                       (is_folder || !actions.companions.fit(file.name()));
  return target;
}

}  // namespace

Pipeline::Pipeline(const Config& config, Environment environment, Instant now)
    : config_(config), environment_(std::move(environment)), paths_(config.paths), now_(now) {
  actions_ = std::make_shared<deliver::Actions>(
      config.delivery, paths_, environment_.system,
      environment_.store ? environment_.store->summary().lists.mounts : std::set<std::string>());
  recorder_ =
      std::make_unique<Recorder>(config, environment_, static_cast<PathCounts&>(*this), now);
  const std::set<std::string> given(paths_.begin(), paths_.end());
  for (std::string& path : recorder_->state().added_paths()) {
    if (!given.contains(path)) paths_.push_back(std::move(path));
  }
  if (paths_.size() > config.paths.size()) actions_->set_inputs(paths_);
  renew_watcher();
  renew_delivery(recorder_->take_ledger().value());
}

void Pipeline::renew_watcher() {
  watcher_ = std::make_unique<Watcher>(config_.watch, environment_.new_kernel(),
                                       static_cast<WatchListener&>(*this),
                                       environment_.system.files->opens);
  for (const std::string& path : paths_) watcher_->add(path, ScanMode::Report);
}

void Pipeline::renew_delivery(const Ledger& ledger) {
  delivery_ = std::make_unique<Delivery>(static_cast<DeliveryListener&>(*this), actions_,
                                         environment_.executor, ledger, recorder_->delivered());
  told_of_batch_ = false;
  if (!config_.compares_content) return;
  content_ = std::make_unique<ContentFilter>(environment_.executor, config_.watch.follows_links,
                                             config_.watch.events);
  for (const std::string& path : paths_) recall_hashes(path);
}

void Pipeline::recall_hashes(const std::string& path) {
  if (content_ && state() != nullptr) content_->recall(path, state()->recaller());
}

void Pipeline::watch(Instant now, bool has_events) {
  now_ = now;
  watcher_->step(now, has_events);
  for (; markers_due_ > 0 && watcher_->scan_reported() && !watcher_->stopped(); --markers_due_) {
    on_change(Entry::scan_end());
  }
  if (authors() != nullptr && authors()->has_contests() && watcher_->feedback().is_drained()) {
    authors()->end_contests();
  }
  if (!content_) return;
  const auto before = std::pair(is_comparing(), reported_.size());
  content_->step([this] { return delivery_->has_room(); },
                 [this](Entry&& entry) { pass_on(std::move(entry)); });
  if (before != std::pair(is_comparing(), reported_.size())) watcher_->condition().recheck();
}

void Pipeline::deliver(Instant now, Flow flow) {
  delivery_->set_flow(allowed(flow));
  delivery_->collect(now);
  for (const std::string& mount_point : actions_->mounts.take_new()) on_mount(mount_point);
  recorder_->step(now, delivery_->last_batch());
  delivery_->set_flow(flow_ = allowed(flow));
  delivery_->start();
  recorder_->step(now, delivery_->last_batch());
}

Instant Pipeline::next_step(bool watches, Flow flow) const {
  const bool may_compare = watches && content_ && content_->has_work() && delivery_->has_room();
  if (allowed(flow) != flow_ || may_compare) return {};
  return std::min(
      {watches ? watcher_->next_step() : kNever, delivery_->next_step(), recorder_->next_step()});
}

std::optional<Failure> Pipeline::take_failure() {
  const std::optional<std::string> batch = delivery_->failed_batch();
  if (batch && !std::exchange(told_of_batch_, true)) return Failure{Failure::Kind::Command, *batch};
  return recorder_->take_failure();
}

void Pipeline::reopen_output() {
  if (config_.delivery.rolls_output()) delivery_->close_batch();
  output().reopen();
}

void Pipeline::start(StartKind start_kind) {
  start_kind_ = start_kind;
  if (start_kind == StartKind::Start && config_.delivery.prints_markers) ++markers_due_;
}

void Pipeline::proceed() {
  if (!start_kind_) return;
  watcher_->start([this, start_kind = *start_kind_](const std::string& path) {
    return mode_for(path, start_kind);
  });
}

ScanMode Pipeline::mode_for(const std::string& path, StartKind start_kind) {
  const bool catches_up = config_.catch_up && recorder_->state().has_baseline(path);
  const bool scans = config_.initial_scan && (start_kind == StartKind::Start || config_.catch_up);
  if (!catches_up && !scans) return ScanMode::Absorb;
  // What is not delivered from here on goes to the next run, even if that has no initial scan.
  if (state() != nullptr) state()->note_baseline(path);
  return ScanMode::Report;
}

bool Pipeline::lacks_baseline() const {
  return !std::ranges::all_of(paths_, std::bind_front(&State::has_baseline, &recorder_->state()));
}

bool Pipeline::note_baselines() {
  const bool is_news = state() != nullptr && lacks_baseline();
  for (const std::string& path : paths_) recorder_->state().note_baseline(path);
  return is_news;
}

bool Pipeline::catch_up(bool polls) {
  return (watcher_->stopped() || watcher_->catch_up(polls)) && is_filtered();
}

void Pipeline::stop() {
  start_kind_.reset();
  if (!watcher_->stopped()) watcher_->stop();
}

bool Pipeline::has_path(const std::string& path) const {
  return std::ranges::count(paths_, path) > 0;
}

std::function<deliver::Target()> Pipeline::finder(const std::string& typed) const {
  // A failure knows where its file has come from.
  std::shared_ptr<Store> store = delivery_->failures().has(typed) ? nullptr : environment_.store;
  return [typed, paths = paths_, actions = actions_, store = std::move(store)] {
    return target_at(sys::parse_path(typed), paths, *actions, store.get());
  };
}

std::function<deliver::Target()> Pipeline::resolver(const std::string& typed, bool adds) const {
  return [typed, adds, paths = paths_, actions = actions_]() mutable {
    std::string path = sys::parse_path(typed);
    const bool was_there = std::erase(paths, path) > 0;
    if (adds) paths.push_back(path);
    if (adds != was_there) actions->set_inputs(paths);
    return deliver::Target{std::move(path)};
  };
}

void Pipeline::add(const std::string& path) {
  if (!has_path(path)) {
    paths_.push_back(path);
    recall_hashes(path);
    watcher_->add(path, mode_for(path, StartKind::Start));
    if (start_kind_ && config_.delivery.prints_markers) ++markers_due_;
  }
  recorder_->state().set_added(path, true);
}

void Pipeline::remove(const std::string& path) {
  std::erase(paths_, path);
  watcher_->remove(path);
  recorder_->state().set_added(path, false);
}

void Pipeline::close() {
  left_at_close_ = queued();
  delivery_->close();
}

void Pipeline::suspend() {
  delivery_->abort(kKillGrace);
  told_of_batch_ = true;
  content_.reset();
  takes_changes_ = true;
  earlier_overflows_ = overflows();
  renew_watcher();
}

bool Pipeline::resume() {
  std::optional<Ledger> ledger = recorder_->take_ledger();
  if (!ledger) return false;
  sys::ensure(!delivery_->running(), "no command outlives its delivery");
  earlier_failures_ = failed();
  renew_delivery(*ledger);
  proceed();
  return true;
}

bool Pipeline::is_drained() const {
  return !delivery_->running() && !delivery_->is_ageing() && output().is_flushed();
}

void Pipeline::on_change(Entry&& entry) {
  if (entry.is_work() && !takes_changes_) return;
  if (entry.is_work() && environment_.tally != nullptr) environment_.tally->add(entry.change);
  if (kRemoved.has(entry.change.kind)) reported_.erase(entry.change.path);
  ++traffic_;
  content_ ? content_->accept(std::move(entry)) : pass_on(std::move(entry));
}

void Pipeline::pass_on(Entry&& entry) {
  if (config_.awaits_news() && entry.is_work() && entry.change.is_added_file()) {
    reported_.insert(entry.change.path);
  }
  delivery_->accept(std::move(entry), now_);
}

void Pipeline::on_receipt(Receipt&& receipt) {
  if (content_) content_->on_receipt(receipt);
  if (receipt.outcome == Receipt::Outcome::Done && !receipt.change.is_notice()) {
    watcher_->feedback().note_success(receipt.change);
  }
  recorder_->take(std::move(receipt));
}

}  // namespace dirwatch
