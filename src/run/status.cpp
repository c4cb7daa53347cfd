#include "run/status.h"

#include <algorithm>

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
                .kernel_watches = watcher.statistics().kernel_watches,
                .known = watcher.known_files(),
                .held = watcher.statistics().held_files + pipeline.delivery().counts().parked,
                .queued = pipeline.queued() + (recorder.delivered() - delivered),
                .delivered = delivered,
                .failed = recorder.failed(),
                .failed_files = delivery.failures().size(),
                .overflows = pipeline.overflows(),
                .resets = lifecycle.resets(),
                .last_delivered = recorder.last_delivered(),
                .oldest_owed = delivery.oldest_event()};
  std::vector<deliver::Waiting> queued = delivery.waiting(kMostWaiting);
  if (const std::optional<WallTime> unwritten = recorder.output().oldest_unacknowledged()) {
    status.oldest_owed = std::min(*unwritten, status.oldest_owed.value_or(*unwritten));
  }
  for (PathStatus& path : watcher.paths()) {
    status.paths.push_back({std::move(path.path), path.condition});
  }
  for (Obstacle& file : watcher.held(kMostWaiting)) {
    if (std::ranges::count(queued, file.subject, &deliver::Waiting::path) > 0) continue;
    status.waiting.push_back({std::move(file.subject), std::move(file.reason)});
  }
  for (deliver::Waiting& file : queued) {
    if (status.waiting.size() == kMostWaiting) break;
    status.waiting.push_back({std::move(file.path), std::move(file.reason)});
  }
  for (deliver::Waiting& file : delivery.lone_companions(kMostWaiting - status.waiting.size())) {
    status.waiting.push_back({std::move(file.path), std::move(file.reason)});
  }
  return status;
}

/// The file or lone companion that has waited longest, if that is longer than `limit`.
std::optional<std::string> overdue(const Pipeline& pipeline, Duration limit, Instant now) {
  const WallTime wall_time = pipeline.wall_time();
  std::vector<deliver::Waiting> files = pipeline.delivery().waiting(1);
  for (deliver::Waiting& it : pipeline.delivery().lone_companions(1))
    files.push_back(std::move(it));
  if (auto held = pipeline.watcher().longest_held()) {
    auto& [file, since] = *held;
    files.push_back({std::move(file.subject), std::move(file.reason), wall_time - (now - since)});
  }
  const auto oldest = std::ranges::min_element(files, {}, &deliver::Waiting::since);
  if (oldest == files.end() || wall_time - oldest->since <= limit) return std::nullopt;
  return sys::formatted("{} has waited longer than --max-wait: it {}", oldest->path,
                        oldest->reason);
}

void find_troubles(Status& status, const Config& config, const Pipeline& pipeline,
                   const Lifecycle& lifecycle, Instant now) {
  std::vector<std::string>& troubles = status.troubles;
  const Delivery& delivery = pipeline.delivery();
  if (status.state == "halted") troubles.push_back(halted(lifecycle).message);
  if (status.state == "stopped") troubles.emplace_back("watching is stopped");
  size_t lost = 0;
  for (const Status::Path& path : status.paths) {
    if (path.condition != "missing" && path.condition != "unreadable") continue;
    if (++lost == 1) troubles.push_back(sys::formatted("{} is {}", path.path, path.condition));
  }
  if (lost > 1) {
    troubles.push_back(
        sys::formatted("{} of {} paths are missing or unreadable", lost, status.paths.size()));
  }
  if (!delivery.lost_mount().empty()) troubles.push_back(delivery.lost_mount());
  if (status.failed_files > 0) {
    troubles.push_back(sys::counted(status.failed_files, "file") +
                       " failed and did not succeed since (--send retry tries again)");
  }
  if (const size_t count = delivery.counts().not_now; count > 0) {
    troubles.push_back("the last run of " + sys::counted(count, "file") +
                       " ended with a --retry-on code");
  }
  if (std::optional<std::string> late = overdue(pipeline, config.max_wait, now)) {
    troubles.push_back(std::move(*late));
  }
}

Reply health_of(const Status& status) {
  std::string line;
  for (const std::string& trouble : status.troubles) line += (line.empty() ? "" : "; ") + trouble;
  return line.empty() ? Reply{MessageId::Healthy, "Healthy."} : Reply{MessageId::Unhealthy, line};
}

}  // namespace

Reply halted(const Lifecycle& lifecycle) {
  return {MessageId::Halted, "delivery is halted: " + lifecycle.trouble().value().message};
}

Reply report(Verb question, const Config& config, const Pipeline& pipeline,
             const Lifecycle& lifecycle, Instant now) {
  Status status = status_of(pipeline, lifecycle);
  find_troubles(status, config, pipeline, lifecycle, now);
  if (question == Verb::Health) return health_of(status);
  if (question == Verb::Metrics) {
    return {MessageId::Metrics, metrics_of(status, pipeline.wall_time())};
  }
  std::string message = sys::formatted("{}, watching {} of {} paths", status.state,
                                       status.available_watches, status.paths.size());
  return {MessageId::Status, std::move(message), std::move(status)};
}

}  // namespace dirwatch
