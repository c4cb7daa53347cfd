#include "deliver/queue/reruns.h"

#include <utility>

#include "sys/log.h"

namespace dirwatch::deliver {

/// The event of a command's last write may be read a moment after the command has ended.
void Reruns::recognise(Lane& lane, Instant now) {
  const Change& change = lane.entries.front().change;
  const End* end = ended_.find(change.path, now);
  if (end == nullptr || !change.is_added_file() || change.time < end->began ||
      change.time > end->time + 50ms || change.stamp.mtime > end->time) {
    return;
  }
  count(change, lane.progress(), end->reruns, "it was written during its command");
}

void Reruns::count(const Change& change, Progress& progress, uint64_t earlier,
                   std::string_view why) {
  progress.reruns = earlier + 1;
  progress.rerun = progress.reruns < kLoop ? why : "";
  if (progress.reruns < kLoop || std::exchange(has_warned_, true)) return;
  sys::log(
      "{} changes during every run; if the command writes it or opens it for writing, that is a "
      "loop: have it only read, and {}",
      change.path,
      change.type == FileType::Directory
          ? "put the result outside the folder"
          : "use --output-dir for the result, or skip rewrites with --new-only");
}

}  // namespace dirwatch::deliver
