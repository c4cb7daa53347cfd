#include "run/status.h"

#include <algorithm>

namespace dirwatch {
namespace {

std::vector<Status::Count> counts_of(const Pipeline& pipeline, const Lifecycle& lifecycle) {
  const WatchStatistics watching = pipeline.watcher().statistics();
  const Recorder& recorder = pipeline.recorder();
  // Where each delivery is saved, it is not complete until it has been.
  const uint64_t unsaved =
      recorder.saves_each_delivery() ? recorder.delivered() - recorder.committed() : 0;
  return {
      {"requested_watches", pipeline.requested_paths(), "PATHs that were asked for."},
      {"available_watches", watching.available_paths, "PATHs that are watched or polled now."},
      {"kernel_watches", watching.kernel_watches, "Watches taken from inotify."},
      {"known", pipeline.watcher().known_files(), "Files that have been seen and are still there."},
      {"held", pipeline.held(), "Files that may be unfinished."},
      {"queued", pipeline.queued() + unsaved, "Events that wait for delivery."},
      {"delivered", recorder.delivered() - unsaved, "Events delivered in this run.", "_total"},
      {"failed", recorder.failed(), "Events that failed for good in this run.", "_total"},
      {"failed_files", pipeline.delivery().failures().size(),
       "Files that failed and have not succeeded since."},
      {"overflows", pipeline.overflows(), "Overflows of the kernel's event queue.", "_total"},
      {"resets", lifecycle.resets(), "Returns to the last checkpoint.", "_total"},
  };
}

Status::Remarks waiting_files(const Pipeline& pipeline) {
  constexpr size_t kMost = 100;
  Status::Remarks files;
  const std::vector<Obstacle> queued = pipeline.delivery().waiting(kMost);
  for (const auto& [path, reason, since] : pipeline.watcher().holds().obstacles(kMost)) {
    if (std::ranges::count(queued, path, &Obstacle::subject) == 0) files.emplace_back(path, reason);
  }
  for (const auto& list : {queued, pipeline.delivery().lone_companions(kMost)}) {
    for (const Obstacle& it : list) files.emplace_back(it.subject, it.reason);
  }
  files.resize(std::min(files.size(), kMost));
  return files;
}

Status status_of(const Pipeline& pipeline, const Lifecycle& lifecycle) {
  Status status{.state = pipeline.is_started() ? "running" : "stopped",
                .paths = pipeline.watcher().paths(),
                .waiting = waiting_files(pipeline),
                .counts = counts_of(pipeline, lifecycle),
                .last_delivered = pipeline.recorder().last_delivered(),
                .oldest_owed = pipeline.output().oldest_unacknowledged()};
  if (lifecycle.phase() == Phase::Halted) status.state = "halted";
  for (const Entry* it : pipeline.delivery().owed()) {
    status.oldest_owed = std::min(it->change.time, status.oldest_owed.value_or(WallTime::max()));
  }
  return status;
}

/// Names the file or lone companion that has waited longest, if that is longer than `limit`.
std::string overdue(const Pipeline& pipeline, Duration limit, Instant now) {
  const WallTime wall_time = pipeline.wall_time();
  std::vector<Obstacle> files = pipeline.delivery().waiting(1);
  for (const Obstacle& it : pipeline.delivery().lone_companions(1)) files.push_back(it);
  if (const auto held = pipeline.watcher().holds().longest_held(now)) {
    const auto& [file, since] = *held;
    files.push_back({file.subject, file.reason, wall_time - (now - since)});
  }
  const auto oldest = std::ranges::min_element(files, {}, &Obstacle::since);
  if (oldest == files.end() || wall_time - oldest->since <= limit) return {};
  return oldest->subject + " has waited longer than --max-wait: it " + oldest->reason;
}

/// Why the run is not healthy. Empty if it is.
std::string troubles_of(const Config& config, const Pipeline& pipeline, const Lifecycle& lifecycle,
                        Instant now) {
  std::string text;
  if (!pipeline.is_started()) text = "watching is stopped";
  if (lifecycle.phase() == Phase::Halted) text = halted(lifecycle).message;
  size_t lost = 0;
  for (const auto& [path, condition] : pipeline.watcher().paths()) {
    if (condition != "missing" && condition != "unreadable") continue;
    if (++lost == 1) add_part(text, sys::formatted("{} is {}", path, condition));
  }
  if (lost > 1) {
    add_part(text, sys::formatted("{} of {} paths are missing or unreadable", lost,
                                  pipeline.requested_paths()));
  }
  const Delivery& delivery = pipeline.delivery();
  add_part(text, delivery.lost_mount());
  if (const size_t count = delivery.failures().size(); count > 0) {
    add_part(text, sys::counted(count, "file") +
                       " failed and did not succeed since (--send retry tries again)");
  }
  if (const size_t count = delivery.counts().not_now; count > 0) {
    add_part(text,
             "the last run of " + sys::counted(count, "file") + " ended with a --retry-on code");
  }
  add_part(text, overdue(pipeline, config.max_wait, now));
  return text;
}

/// The status in the text format of Prometheus. No file's name is in it.
std::string metrics_of(const Status& status, bool is_healthy, WallTime now) {
  std::string text;
  const auto describe = [&](std::string_view name, std::string_view help) {
    text += sys::formatted("# HELP dirwatch_{0} {1}\n# TYPE dirwatch_{0} {2}\n", name, help,
                           name.ends_with("_total") ? "counter" : "gauge");
  };
  const auto add = [&](std::string_view name, auto value, std::string_view help) {
    describe(name, help);
    text += sys::formatted("dirwatch_{} {}\n", name, value);
  };
  const auto seconds = [](Duration span) {
    return sys::formatted("{:.3f}", in_seconds(std::max(span, Duration{})));
  };

  describe("state", "1 for the state that dirwatch is in.");
  for (const std::string_view state : {"running", "stopped", "halted"}) {
    text += sys::formatted("dirwatch_state{{state=\"{}\"}} {:d}\n", state, state == status.state);
  }
  add("healthy", is_healthy ? 1 : 0, "1 if the health command would succeed.");
  for (const auto& it : status.counts)
    add(std::string(it.key).append(it.suffix), it.value, it.help);
  add("oldest_owed_seconds", seconds(now - status.oldest_owed.value_or(now)),
      "Age of the oldest event that waits for delivery, or 0.");
  add("last_delivery_timestamp_seconds",
      seconds(status.last_delivered.value_or(WallTime{}).time_since_epoch()),
      "Time of the last delivery, or 0.");
  return text;
}

}  // namespace

Reply halted(const Lifecycle& lifecycle) {
  return {Refusal::Halted, "delivery is halted: " + lifecycle.trouble().value().message};
}

Reply report(Verb question, const Config& config, const Pipeline& pipeline,
             const Lifecycle& lifecycle, Instant now) {
  const std::string troubles = troubles_of(config, pipeline, lifecycle, now);
  if (question == Verb::Health) {
    return troubles.empty() ? Reply{Verb::Health, "Healthy."} : Reply{Refusal::Unhealthy, troubles};
  }
  Status status = status_of(pipeline, lifecycle);
  if (question == Verb::Metrics) {
    return {Verb::Metrics, metrics_of(status, troubles.empty(), pipeline.wall_time())};
  }
  std::string message = sys::formatted("{}, watching {} of {} paths", status.state,
                                       pipeline.available_paths(), status.paths.size());
  return {Verb::Status, std::move(message), std::move(status)};
}

}  // namespace dirwatch
