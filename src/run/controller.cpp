#include "run/controller.h"

#include "sys/error.h"

namespace dirwatch {
namespace {

using Cue = Pipeline::Cue;

Reply exiting() {
  return {MessageId::Exiting, PROGRAM_NAME " is exiting"};
}

Reply halted(const Keeper& keeper) {
  return {MessageId::Halted, "delivery is halted: " + keeper.cause().value().message};
}

}  // namespace

Controller::Controller(const Config& config, Pipeline& pipeline, Keeper& keeper,
                       Announcer& announcer, ControlServer* server, Instant now)
    : config_(config),
      pipeline_(pipeline),
      keeper_(keeper),
      announcer_(announcer),
      server_(server),
      begin_at_(now + config.init_delay) {
  if (!config.starts_stopped) orders_.push_back({{Verb::Start}});
}

void Controller::take(const ControlServer::Call& call, Instant now) {
  const Order order{call.request, call.client};
  const Verb verb = call.request.verb;
  if (verb == Verb::Status) {
    answer(order, status());
  } else if (closed_) {
    answer(order, exiting());
  } else if ((verb == Verb::Reset || verb == Verb::Checkpoint) && pipeline_.state() == nullptr) {
    answer(order, {MessageId::NoState, "that needs a " PROGRAM_NAME " that runs with --state"});
  } else if (verb == Verb::Reset) {
    // It does not queue, since it is the cure for an order that is stuck.
    if (begin_at_ == kNever) keeper_.reset(now);
    awaiting_reset_.push_back(call.client);
  } else {
    orders_.push_back(order);
  }
}

void Controller::take_signal(Verb verb) {
  constexpr size_t kMaxOrders = 1024;
  if (closed_) return;
  if (orders_.size() >= kMaxOrders && !orders_.back().client) orders_.pop_back();
  orders_.push_back({{verb}});
}

void Controller::step(Instant now) {
  if (now >= begin_at_) {
    begin_at_ = kNever;
    if (config_.must_exist && config_.init_delay > 0s) require_paths(config_.paths);
    pipeline_.proceed();
    if (config_.starts_stopped && !pipeline_.is_started()) {
      if (config_.catch_up && !config_.initial_scan && pipeline_.lacks_baseline()) {
        // "Meanwhile" begins now, so there has to be something to compare with.
        orders_.push_front({{Verb::Stop}});
        orders_.push_front({.request = {Verb::Resume}, .announces = false});
      } else {
        announcer_.stopped();
      }
    }
  }
  note_establishment();
  answer_resets();
  for (; !orders_.empty(); orders_.pop_front()) {
    const Result result = carry_out(orders_.front(), now);
    if (!result) break;
    answer(orders_.front(), *result);
  }
  was_established_ = was_established_ && pipeline_.watcher().established();
}

Instant Controller::next_step() const {
  if (!awaiting_reset_.empty() && is_reset_over()) return {};
  return std::min(begin_at_, drain_deadline_);
}

void Controller::note_establishment() {
  Watcher& watcher = pipeline_.watcher();
  const bool before = std::exchange(was_established_, watcher.established());
  if (before || !was_established_ || watcher.stopped()) return;
  // Whoever is told of the watches may count on the baseline.
  if (pipeline_.note_baselines()) keeper_.checkpoint();
  const size_t absorbed = watcher.take_absorbed();
  if (const std::optional<Cue> cue = std::exchange(to_announce_, std::nullopt)) {
    announcer_.established(pipeline_.available_paths(), pipeline_.requested_paths(),
                           cue == Cue::Resume && !config_.catch_up ? absorbed : 0);
  }
}

Controller::Result Controller::carry_out(Order& order, Instant now) {
  switch (order.request.verb) {
    case Verb::Start: return start(order, Cue::Start);
    case Verb::Resume: return start(order, Cue::Resume);
    case Verb::Stop: return stop(order);
    case Verb::Checkpoint: return checkpoint(now);
    default: break;
  }
  try {
    order.request.path = sys::parse_path(order.request.path);
    return order.request.verb == Verb::Add ? add(order) : remove(order);
  } catch (const sys::Error& error) {
    pipeline_.carry_on();
    return Reply{MessageId::BadPath, error.what()};
  }
}

Controller::Result Controller::start(Order& order, Cue cue) {
  if (!pipeline_.is_started()) {
    pipeline_.start(cue);
    if (order.announces) to_announce_ = cue;
  }
  if (keeper_.is_halted()) return halted(keeper_);
  if (!pipeline_.is_settled()) return std::nullopt;
  return cue == Cue::Start ? Reply{MessageId::Started, "Started."}
                           : Reply{MessageId::Resumed, "Resumed."};
}

Controller::Result Controller::stop(Order& order) {
  if (pipeline_.is_started()) {
    if (!pipeline_.catch_up(true)) return std::nullopt;
    pipeline_.stop();
    order.begun = true;
  }
  if (!pipeline_.is_suspended() && pipeline_.delivery().is_ageing()) return std::nullopt;
  if (order.begun) announcer_.stopped();
  return Reply{MessageId::Stopped, "Stopped."};
}

Controller::Result Controller::add(Order& order) {
  const std::string& path = order.request.path;
  if (!order.begun) {
    if (!pipeline_.catch_up(false)) return std::nullopt;
    pipeline_.add(path);
    pipeline_.carry_on();
    order.begun = true;
  }
  if (!pipeline_.is_settled()) return std::nullopt;
  return saved({MessageId::Added, sys::formatted("Added {}.", path)});
}

Controller::Result Controller::remove(const Order& order) {
  const std::string& path = order.request.path;
  if (!pipeline_.has_path(path))
    return Reply{MessageId::UnknownPath, path + " is not being watched"};
  if (!pipeline_.catch_up(false)) return std::nullopt;
  pipeline_.remove(path);
  pipeline_.carry_on();
  return saved({MessageId::Removed, sys::formatted("Removed {}.", path)});
}

Controller::Result Controller::checkpoint(Instant now) {
  const Delivery& delivery = pipeline_.delivery();
  if (!pipeline_.is_suspended()) {
    if (drain_deadline_ == kNever) {
      if (!pipeline_.catch_up(false) || delivery.is_ageing()) return std::nullopt;
      drain_deadline_ = now + config_.drain_timeout;
    }
    if (!delivery.is_drained() && now < drain_deadline_) return std::nullopt;
  }
  drain_deadline_ = kNever;
  pipeline_.carry_on();
  if (keeper_.is_halted()) return halted(keeper_);
  if (keeper_.cause()) return Reply{MessageId::CheckpointFailed, keeper_.cause().value().message};
  if (!pipeline_.is_suspended() && !delivery.is_drained()) {
    const Failure failure = drain_failure(config_);
    keeper_.fail(failure);
    return Reply{MessageId::CheckpointFailed, failure.message};
  }
  return saved({MessageId::Checkpointed, "Checkpoint taken."});
}

Reply Controller::saved(Reply success) {
  const std::optional<std::string> problem = keeper_.checkpoint();
  return problem ? Reply{MessageId::CheckpointFailed, *problem} : std::move(success);
}

void Controller::answer_resets() {
  if (!is_reset_over()) return;
  for (const ControlServer::Client client : std::exchange(awaiting_reset_, {})) {
    server_->reply(client,
                   keeper_.is_halted() ? halted(keeper_) : Reply{MessageId::Reset, "Reset."});
  }
}

Reply Controller::status() {
  Watcher& watcher = pipeline_.watcher();
  Status status{.state = keeper_.is_halted()      ? "halted"
                         : pipeline_.is_started() ? "running"
                                                  : "stopped",
                .available_watches = pipeline_.available_paths(),
                .kernel_watches = watcher.kernel_watches(),
                .known = watcher.known_files(),
                .held = watcher.held_files(),
                .queued = pipeline_.delivery().queued(),
                .delivered = pipeline_.delivered(),
                .failed = pipeline_.delivery().failed(),
                .overflows = pipeline_.overflows(),
                .resets = keeper_.resets()};
  for (PathStatus& path : watcher.paths()) {
    status.paths.push_back({std::move(path.path), path.condition});
  }
  std::string message = sys::formatted("{}, watching {} of {} paths", status.state,
                                       status.available_watches, status.paths.size());
  return {MessageId::Status, std::move(message), std::move(status)};
}

void Controller::close() {
  if (std::exchange(closed_, true)) return;
  begin_at_ = drain_deadline_ = kNever;
  for (const Order& order : std::exchange(orders_, {})) answer(order, exiting());
  for (const ControlServer::Client client : std::exchange(awaiting_reset_, {})) {
    server_->reply(client, exiting());
  }
}

void Controller::answer(const Order& order, const Reply& reply) {
  if (order.client) server_->reply(*order.client, reply);
}

void require_paths(const std::vector<std::string>& paths) {
  for (const std::string& path : paths) {
    const bool is_directory = sys::stat_path(path, sys::Follow::Yes).type == FileType::Directory;
    if (::eaccess(path.c_str(), is_directory ? R_OK | X_OK : F_OK) != 0) {
      sys::throw_errno("cannot watch {}", path);
    }
  }
}

}  // namespace dirwatch
