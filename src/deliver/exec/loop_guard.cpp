#include "deliver/exec/loop_guard.h"

#include <algorithm>

#include "sys/log.h"

namespace dirwatch::deliver {

Duration loop_pause(uint64_t runs) {
  return runs < kSuspectRuns ? 0s : std::min<Duration>(doubled(100ms, runs - kSuspectRuns), 2s);
}

void LoopGuard::on_change(const Change& change) {
  if (!came_during_run(change)) next_.has_outsider = true;
  if (change.is_notice()) return;
  const auto paths = kRemoved.has(change.kind) ? &Batch::removals : &Batch::arrivals;
  (next_.*paths).insert(change.path);
  if (!next_.repeated && (last_.*paths).contains(change.path)) next_.repeated = change;
}

/// The watcher hears of a command's last writes a moment after its end. A file may also have had to
/// settle, or to wait for a poll, and then only its mtime tells when it was written.
bool LoopGuard::came_during_run(const Change& change) const {
  constexpr Duration kLag = 25ms;
  if (!ended_ || change.waiting_since() <= *ended_ + kLag) return true;
  const WallTime mtime = change.stamp.mtime;
  return kAdded.has(change.kind) && mtime >= began_ - kStampTick && mtime <= *ended_;
}

void LoopGuard::on_start(bool has_backlog) {
  repeats_ = next_.repeats() ? repeats_ + 1 : 0;
  last_ = std::exchange(next_, {.has_outsider = has_backlog});
  began_ = clock_();
  ended_.reset();
  if (repeats_ < kSuspectRuns || !may_warn()) return;
  const Change& change = last_.repeated.value();
  const bool is_rewrite = change.is_added_file() && change.novelty == Novelty::Changed;
  sys::log(
      "{0} changes during every run of {1}, which may be a loop, so the runs get pauses; leave out "
      "what {1} writes, with {2}-g '!GLOB' or --exclude-dir{3}",
      change.path, options_.exec_batch.front(),
      options_.sets.filter->uses_gitignore() ? ".gitignore, " : "",
      is_rewrite && !change.hash ? ", or skip mere rewrites with --compare content" : "");
}

void LoopGuard::on_end(Instant now) {
  if (ended_) return;
  ended_ = clock_();
  paused_from_ = now;
}

Instant LoopGuard::paused_until() const {
  return next_.repeats() ? paused_from_ + loop_pause(repeats_ + 1) : Instant{};
}

}  // namespace dirwatch::deliver
