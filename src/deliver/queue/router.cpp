#include "deliver/queue/router.h"

#include <algorithm>

namespace dirwatch::deliver {

using Outcome = Receipt::Outcome;

void Router::route(Entry&& entry, Instant now) {
  const Change& change = entry.change;
  // What comes during a run is heard when that ends, and it is known what the run has done.
  const QueuedPath* own = queue.find(change.path);
  if (own != nullptr && own->state != Queue::State::Running) own->listen(entry, now);
  std::optional<Change> folder = sets.folder_of(change);
  // A new mode of one of its files makes no new version of a folder, but may cure its failure.
  if (folder && change.kind == EventKind::Attrib && entry.is_work() && !failures.has(folder->path))
    entry.outcome = Outcome::Noted;
  const bool is_news = entry.is_work() || kRemoved.has(change.kind);
  if (options.sets.enabled() && change.type != FileType::Directory &&
      actions.companions.fit(change.name())) {
    // One that should leave with a file is not stored, so that each start finds it if it is alone.
    const bool is_to_leave = options.consumes_files() && kAdded.has(change.kind) &&
                             actions.companions.fit_per_file(change.name());
    if (entry.is_work()) entry.outcome = is_to_leave ? Outcome::Skipped : Outcome::Noted;
    std::map<uint64_t, QueuedPath*> released;  // In the order in which they came.
    for (const std::string& name : sets.note_companion(entry, is_to_leave)) {
      if (QueuedPath* path = queue.find(name)) released.emplace(path->since, path);
    }
    for (const auto& [since, path] : released) queue.wake(*path);
  }
  if (folder && (is_news || sets.has_members(folder->path))) {
    const QueuedPath* known = queue.find(folder->path);
    if (known != nullptr && known->stored && known->stored->settled)
      folder->novelty = Novelty::Changed;
    sets.add_member(folder->path, std::move(entry));
    if (is_news) route({.change = std::move(*folder), .is_provisional = true}, now);
    return;
  }
  // An output needs content to be made from.
  if (actions.output && entry.is_work() && !change.is_added_file()) entry.outcome = Outcome::Noted;
  enqueue(std::move(entry), now);
}

void Router::enqueue(Entry&& entry, Instant now) {
  Change& change = entry.change;
  const QueuedPath* path = queue.find(change.path);
  // A file that has had no event for its arrival has none for its removal.
  if (options.sets.enabled() && path != nullptr && entry.is_work() && kRemoved.has(change.kind) &&
      path->has_new_content && !path->entries.front().change.was_known &&
      (path->state != Queue::State::Running || !options.acts())) {
    entry.outcome = Outcome::Noted;
  }
  // A rename that -e leaves out has come this far because its file may turn out to be new.
  const bool is_left_out = entry.outcome == Outcome::Noted && !change.from.empty() &&
                           !options.events.selects(change.kind, change.novelty) &&
                           !actions.companions.fit(change.name());
  if (entry.is_work() || is_left_out) {
    const QueuedPath* old = queue.find(change.from);
    if (old == nullptr || old->state != Queue::State::Running) doubt_rename(change);
    if (options.events.selects(change.kind, change.novelty)) entry.outcome = Outcome::Done;
  }
  if (entry.is_work()) {
    if (options.sets.enabled() && kAdded.has(change.kind)) sets.note_user(change, true);
    if (path == nullptr || path->state != Queue::State::Delayed) on_work(change);
  }
  queue.add(std::move(entry), now);
}

/// A script that skips renames would never get a file whose old name it has not had.
void Router::doubt_rename(Change& change) const {
  if (change.from.empty()) return;
  // After a rotation, what waits under the old name is the next file.
  const auto is_same = [&](const Change& it) { return !it.stamp.is_other_file(change.stamp); };
  const QueuedPath* old = queue.find(change.from);
  const bool is_waiting = old != nullptr && old->has_new_content &&
                          std::ranges::any_of(old->entries, is_same, &Entry::change);
  if (is_waiting || (old != nullptr && old->stored && old->stored->was_missed) ||
      (failures.has(change.from) &&
       std::ranges::any_of(failures.named(change.from), is_same, &Receipt::change))) {
    change.novelty = change.was_known ? Novelty::Changed : Novelty::New;
    change.from.clear();
  }
}

bool Router::run_again(Change file, bool needs_companions, Instant now) {
  const Stamp finished = file.is_added_file() ? file.stamp : Stamp{};
  queue.remember(file.path, now, [&](PathRecord& it) { forgive(it, finished, needs_companions); });
  if (QueuedPath* path = queue.find(file.path)) {
    queue.wake(*path);
    if (path->state != Queue::State::Idle) return path->state != Queue::State::Running;
    if (path->record().relapse) return true;
  }
  if (kAdded.has(file.kind)) {
    file.kind = EventKind::Existing;
    file.stamp = finished;
    file.is_guess = file.is_guess || !finished.known();
    file.time = actions.system.files->now();
    file.waited = {};
    file.hash.reset();
    listener.describe(file);
  }
  route({.change = std::move(file), .is_provisional = true}, now);
  return true;
}

}  // namespace dirwatch::deliver
