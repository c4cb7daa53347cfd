#include "control/metrics.h"

#include <algorithm>

#include "sys/text.h"

namespace dirwatch {

std::string metrics_of(const Status& status, WallTime now) {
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
  add("healthy", status.troubles.empty() ? 1 : 0, "1 if the health command would succeed.");
  add("requested_watches", status.paths.size(), "PATHs that were asked for.");
  add("available_watches", status.available_watches, "PATHs that are watched or polled now.");
  add("kernel_watches", status.kernel_watches, "Watches taken from inotify.");
  add("known", status.known, "Files that have been seen and are still there.");
  add("held", status.held, "Files that may be unfinished.");
  add("queued", status.queued, "Events that wait for delivery.");
  add("delivered_total", status.delivered, "Events delivered in this run.");
  add("failed_total", status.failed, "Events that failed for good in this run.");
  add("failed_files", status.failed_files, "Files that failed and have not succeeded since.");
  add("overflows_total", status.overflows, "Overflows of the kernel's event queue.");
  add("resets_total", status.resets, "Returns to the last checkpoint.");
  add("oldest_owed_seconds", seconds(now - status.oldest_owed.value_or(now)),
      "Age of the oldest event that waits for delivery, or 0.");
  add("last_delivery_timestamp_seconds",
      seconds(status.last_delivered.value_or(WallTime{}).time_since_epoch()),
      "Time of the last delivery, or 0.");
  return text;
}

}  // namespace dirwatch
