#include "run/status.h"

#include "control/metrics.h"

namespace dirwatch {
namespace {

constexpr size_t kMostWaiting = 100;

Status status_of(const Pipeline& pipeline, const Lifecycle& lifecycle) {
  Watcher& watcher = pipeline.watcher();
  Delivery& delivery = pipeline.delivery();
  const Recorder& recorder = pipeline.recorder();
  // Where each delivery is saved, it is not complete until it has been.
  const uint64_t delivered =
      recorder.saves_each_delivery() ? recorder.committed() : recorder.delivered();
  Status status{.state = lifecycle.phase() == Phase::Halted ? "halted"
                         : pipeline.is_started()            ? "running"
                                                            : "stopped",
                .available_watches = pipeline.available_paths(),
                .kernel_watches = watcher.kernel_watches(),
                .known = watcher.known_files(),
                .held = watcher.held_files() + pipeline.delivery().counts().parked,
                .queued = pipeline.queued() + (recorder.delivered() - delivered),
                .delivered = delivered,
                .failed = recorder.failed(),
                .failed_files = delivery.failures().size(),
                .overflows = pipeline.overflows(),
                .resets = lifecycle.resets(),
                .last_delivered = recorder.last_delivered()};
  std::vector<deliver::Waiting> queued = delivery.waiting(kMostWaiting);
  if (!queued.empty()) status.oldest_owed = queued.front().since;
  if (const std::optional<WallTime> unwritten = recorder.output().oldest_unacknowledged()) {
    status.oldest_owed = std::min(*unwritten, status.oldest_owed.value_or(*unwritten));
  }
  for (PathStatus& path : watcher.paths()) {
    status.paths.push_back({std::move(path.path), path.condition});
  }
  for (Obstacle& file : watcher.held(kMostWaiting)) {
    status.waiting.push_back({std::move(file.subject), std::move(file.reason)});
  }
  for (deliver::Waiting& file : queued) {
    if (status.waiting.size() == kMostWaiting) break;
    status.waiting.push_back({std::move(file.path), std::move(file.reason)});
  }
  return status;
}

Reply health_of(const Status& status, const Lifecycle& lifecycle) {
  std::string troubles;
  const auto add = [&](const std::string& trouble) {
    troubles += (troubles.empty() ? "" : "; ") + trouble;
  };
  if (status.state == "halted") add(halted(lifecycle).message);
  if (status.state == "stopped") add("watching is stopped");
  size_t lost = 0;
  for (const Status::Path& path : status.paths) {
    if (path.condition != "missing" && path.condition != "unreadable") continue;
    if (++lost == 1) add(sys::formatted("{} is {}", path.path, path.condition));
  }
  if (lost > 1) {
    add(sys::formatted("{} of {} paths are missing or unreadable", lost, status.paths.size()));
  }
  if (status.failed_files > 0) {
    add(sys::counted(status.failed_files, "file") + " failed and did not succeed since");
  }
  return troubles.empty() ? Reply{MessageId::Healthy, "Healthy."}
                          : Reply{MessageId::Unhealthy, troubles};
}

}  // namespace

Reply halted(const Lifecycle& lifecycle) {
  return {MessageId::Halted, "delivery is halted: " + lifecycle.trouble().value().message};
}

Reply report(Verb question, const Pipeline& pipeline, const Lifecycle& lifecycle) {
  Status status = status_of(pipeline, lifecycle);
  if (question == Verb::Health) return health_of(status, lifecycle);
  if (question == Verb::Metrics) {
    return {MessageId::Metrics, metrics_of(status, std::chrono::system_clock::now())};
  }
  std::string message = sys::formatted("{}, watching {} of {} paths", status.state,
                                       status.available_watches, status.paths.size());
  return {MessageId::Status, std::move(message), std::move(status)};
}

}  // namespace dirwatch
