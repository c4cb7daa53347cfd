#include "run/controller.h"

#include <algorithm>
#include <utility>

#include "run/status.h"
#include "sys/log.h"

namespace dirwatch {
namespace {

using StartKind = Pipeline::StartKind;

Reply exiting() {
  return {Refusal::Exiting, PROGRAM_NAME " is exiting"};
}

void answer_all(auto& orders, const Reply& reply) {
  for (; !orders.empty(); orders.pop_front()) orders.front().answer(reply);
}

std::string_view why_not_run(const deliver::Target& target, const DeliveryOptions& options) {
  if (!target.file) return "it is no file in a PATH, --move-failed or --move-done";
  if (!options.acts()) return "there is no command to run";
  if (!target.is_selected && !options.sets.enabled()) return "it is not selected";
  if (!target.is_selected) return "it is a companion, a part of a folder, or not selected";
  return options.sets.with.empty() && options.sets.without.empty()
             ? "it is being run just now"
             : "it is being run just now, or waits because of --with or --without";
}

}  // namespace

Controller::Controller(const Config& config, Pipeline& pipeline, Lifecycle& lifecycle,
                       Announcer& announcer)
    : config_(config), pipeline_(pipeline), lifecycle_(lifecycle), announcer_(announcer) {
  if (!config.starts_stopped) orders_.push_back({{Verb::Start}});
}

void Controller::take(const Request& request, Responder respond, Instant now) {
  constexpr size_t kMaxOrders = 1024;
  Order order{request, std::move(respond)};
  const Verb verb = request.verb;
  if (verb == Verb::Status || verb == Verb::Metrics ||
      (verb == Verb::Health && !lifecycle_.is(kExiting))) {
    order.answer(report(verb, config_, pipeline_, lifecycle_, now));
  } else if (lifecycle_.is(kExiting)) {
    order.answer(exiting());
  } else if ((verb == Verb::Reset || verb == Verb::Checkpoint) && pipeline_.state() == nullptr) {
    order.answer({Refusal::NoState, "that needs a " PROGRAM_NAME " that runs with --state"});
  } else if (verb == Verb::Reset) {
    // It does not queue, since it is the cure for an order that is stuck.
    lifecycle_.reset(now);
    awaiting_reset_.push_back(std::move(order));
  } else {
    // Of a flood of signals, the last one counts.
    if (orders_.size() >= kMaxOrders && !order.respond && !orders_.back().respond) {
      orders_.pop_back();
    }
    orders_.push_back(std::move(order));
  }
}

void Controller::step(Instant now) {
  if (lifecycle_.is(kExiting)) {
    drain_deadline_ = kNever;
    if (establishment_ != Establishment::Scanning) note_establishment();
    answer_all(orders_, exiting());
    answer_all(awaiting_reset_, exiting());
    return;
  }
  if (lifecycle_.phase() != Phase::Delayed && !std::exchange(has_begun_, true)) begin_stopped();
  note_establishment();
  if (!awaiting_reset_.empty() && !lifecycle_.is(kResetting)) {
    const bool has_helped = lifecycle_.phase() != Phase::Halted;
    answer_all(awaiting_reset_, has_helped ? Reply{Verb::Reset, "Reset."} : halted(lifecycle_));
  }
  for (; !orders_.empty(); orders_.pop_front()) {
    const Result result = carry_out(orders_.front(), now);
    note_establishment();
    if (!result) break;
    orders_.front().answer(*result);
  }
}

void Controller::begin_stopped() {
  if (!config_.starts_stopped || pipeline_.is_started()) return;
  if (config_.catch_up && !config_.initial_scan && pipeline_.lacks_baseline()) {
    // "Meanwhile" begins now, so there has to be something to compare with.
    orders_.push_front({{Verb::Stop}});
    orders_.push_front({.request = {Verb::Resume}, .announces = false});
  } else {
    announcer_.stopped();
  }
}

void Controller::note_establishment() {
  Watcher& watcher = pipeline_.watcher();
  Recorder& recorder = pipeline_.recorder();
  if (!watcher.established() || watcher.stopped()) {
    establishment_ = Establishment::Scanning;
    return;
  }
  if (establishment_ == Establishment::Scanning) {
    if (pipeline_.state() != nullptr && !pipeline_.is_filtered() && pipeline_.lacks_baseline()) {
      return;
    }
    scan_records_ = recorder.output().printed();
    establishment_ = Establishment::Writing;
  }
  if (establishment_ == Establishment::Writing && !recorder.output().is_writing(scan_records_)) {
    baseline_ticket_ = pipeline_.note_baselines() ? recorder.request_checkpoint() : 0;
    establishment_ = Establishment::Saving;
  }
  if (establishment_ != Establishment::Saving || !recorder.is_over(baseline_ticket_)) return;
  establishment_ = Establishment::Complete;
  const size_t absorbed = watcher.take_absorbed();
  const std::optional<StartKind> start_kind = std::exchange(to_announce_, std::nullopt);
  if (!start_kind) return;
  if (start_kind == StartKind::Resume && !config_.catch_up && absorbed > 0) {
    sys::log("skipped {} made while stopped (--catch-up reports them)",
             sys::counted(absorbed, "change"));
  }
  const Status::Remarks paths = watcher.paths();
  const auto missing = std::ranges::find_if(paths, [](auto& it) { return it.second == "missing"; });
  announcer_.established(pipeline_.available_paths(), paths.size(),
                         missing == paths.end() ? "" : missing->first);
}

bool Controller::is_settled() const {
  return pipeline_.watcher().stopped() ||
         (pipeline_.is_settled() && establishment_ == Establishment::Complete);
}

Controller::Result Controller::carry_out(Order& order, Instant now) {
  switch (order.request.verb) {
    case Verb::Start: return start(order, StartKind::Start);
    case Verb::Resume: return start(order, StartKind::Resume);
    case Verb::Stop: return stop(order);
    case Verb::Checkpoint: return checkpoint(order, now);
    default: return follow_path(order, now);
  }
}

Controller::Result Controller::start(Order& order, StartKind start_kind) {
  if (!pipeline_.is_started()) {
    pipeline_.start(start_kind);
    if (lifecycle_.watches()) pipeline_.proceed();
    if (order.announces) to_announce_ = start_kind;
  }
  if (lifecycle_.phase() == Phase::Halted) return halted(lifecycle_);
  if (!is_settled()) return std::nullopt;
  if (start_kind == StartKind::Resume) return Reply{Verb::Resume, "Resumed."};
  return Reply{Verb::Start, "Started."};
}

Controller::Result Controller::stop(Order& order) {
  if (pipeline_.is_started()) {
    if (!pipeline_.catch_up(true)) return std::nullopt;
    say(config_, held_files_text(pipeline_));
    pipeline_.stop();
    order.stage = Stage::Applied;
  }
  if (lifecycle_.watches() && pipeline_.delivery().is_ageing()) return std::nullopt;
  if (pipeline_.output().is_writing()) return std::nullopt;
  if (order.stage == Stage::Applied) announcer_.stopped();
  return Reply{Verb::Stop, "Stopped."};
}

/// For the orders that may have a path. A job resolves it, since its mount may hang.
Controller::Result Controller::follow_path(Order& order, Instant now) {
  const Verb verb = order.request.verb;
  const bool is_about_file = verb == Verb::Retry || verb == Verb::Forget;
  if (order.stage == Stage::Waiting && !order.request.path.empty()) {
    if (!resolution_.running()) {
      const std::string& typed = order.request.path;
      resolution_.start(pipeline_.executor(), is_about_file
                                                  ? pipeline_.finder(typed)
                                                  : pipeline_.resolver(typed, verb == Verb::Add));
    }
    try {
      std::optional<deliver::Target> target = resolution_.take();
      if (!target) return std::nullopt;
      order.target = std::move(*target);
    } catch (const sys::Error& error) {
      return Reply{Refusal::BadPath, error.what()};
    }
    order.stage = Stage::Resolved;
  }
  return is_about_file ? retry_or_forget(order, now) : change_paths(order);
}

Controller::Result Controller::retry_or_forget(Order& order, Instant now) {
  const bool retries = order.request.verb == Verb::Retry;
  const std::string& path = order.target.path;
  if (order.stage != Stage::Saving) {
    if (lifecycle_.phase() == Phase::Halted) return halted(lifecycle_);
    if (lifecycle_.is(kSuspended)) return std::nullopt;
    Delivery& delivery = pipeline_.delivery();
    order.count = retries ? delivery.retry(order.target, now) : delivery.forget(path);
  }
  const std::string files = sys::counted(order.count, "file");
  if (order.count == 0 && !path.empty()) {
    const std::string_view why =
        retries ? why_not_run(order.target, config_.delivery) : "no failure is listed for it";
    return Reply{Refusal::BadPath,
                 sys::formatted("cannot {} {}: {}", retries ? "retry" : "forget", path, why)};
  }
  if (retries) return Reply{Verb::Retry, sys::formatted("Retrying {}.", files)};
  // The reply says that --list no longer shows it.
  return once_saved(order, {Verb::Forget, sys::formatted("Forgot {}.", files)});
}

Controller::Result Controller::change_paths(Order& order) {
  const bool adds = order.request.verb == Verb::Add;
  const std::string& path = order.target.path;
  if (order.stage == Stage::Resolved) {
    if (!adds && !pipeline_.has_path(path)) {
      return Reply{Refusal::UnknownPath, path + " is not being watched"};
    }
    if (!pipeline_.catch_up(false)) return std::nullopt;
    adds ? pipeline_.add(path) : pipeline_.remove(path);
    pipeline_.watcher().carry_on();
    order.stage = Stage::Applied;
  }
  if (!adds) return once_saved(order, {Verb::Remove, sys::formatted("Removed {}.", path)});
  if (!is_settled()) return std::nullopt;
  return once_saved(order, {Verb::Add, sys::formatted("Added {}.", path)});
}

Controller::Result Controller::checkpoint(Order& order, Instant now) {
  const Reply success{Verb::Checkpoint, "Checkpoint taken."};
  if (order.stage == Stage::Saving) return once_saved(order, success);
  const Delivery& delivery = pipeline_.delivery();
  if (lifecycle_.watches()) {
    if (drain_deadline_ == kNever) {
      if (!pipeline_.catch_up(false) || delivery.is_ageing()) return std::nullopt;
      drain_deadline_ = now + config_.drain_timeout;
    }
    if (!pipeline_.is_drained() && now < drain_deadline_) return std::nullopt;
  }
  drain_deadline_ = kNever;
  pipeline_.watcher().carry_on();
  if (lifecycle_.phase() == Phase::Halted) return halted(lifecycle_);
  if (lifecycle_.watches() && !pipeline_.is_drained())
    lifecycle_.on_failure(lifecycle_.drain_failure());
  if (const auto& trouble = lifecycle_.trouble()) {
    return Reply{Refusal::CheckpointFailed, trouble->message};
  }
  return once_saved(order, success);
}

Controller::Result Controller::once_saved(Order& order, Reply success) {
  Recorder& recorder = pipeline_.recorder();
  if (std::exchange(order.stage, Stage::Saving) != Stage::Saving) {
    order.ticket = recorder.request_checkpoint();
  }
  if (!recorder.is_over(order.ticket)) return std::nullopt;
  if (const auto& problem = recorder.problem()) return Reply{Refusal::CheckpointFailed, *problem};
  return success;
}

}  // namespace dirwatch
