#include "deliver/upkeep/pruner.h"

#include <algorithm>

#include "deliver/work/plan.h"
#include "sys/log.h"

namespace dirwatch::deliver {
namespace {

Duration prune_delay(const DeliveryOptions& options) {
  return std::max<Duration>(options.settle.value_or(0s), 1s);
}

}  // namespace

void Pruner::note_gone(const Change& file, Instant now) {
  if (!options_.prune) return;
  if (options_.dry_run) planned_.insert(file.path);
  if (file.below().find('/') == std::string_view::npos) return;
  const std::string path(file.directory());
  // A dry run knows what would be left in a directory only at its end.
  chores_.add({path, {.type = FileType::Directory, .below_at = file.below_at, .path = path}},
              options_.dry_run ? kNever : now + prune_delay(options_));
}

/// Each name that comes or goes changes the mtime of the directory.
void Pruner::prune(Chore& chore, Chores<Chore>::Tools& tools, bool is_hurried) {
  const Place place = tools.resolver.source(chore.directory);
  if (tools.resolver.inputs().has(place.path)) return;
  if (tools.actions.options.dry_run) {
    const std::vector<Place> children = place.children();
    chore.contents.emplace();
    for (const Place& child : children) chore.contents->push_back(child.path);
    return;
  }
  const Duration quiet = place.files().now() - place.stat().mtime;
  const Duration needed = prune_delay(tools.actions.options);
  if (!is_hurried && quiet >= 0s && quiet < needed) {
    if (place.children().empty()) chore.again = needed - quiet;
    return;
  }
  chore.is_pruned = place.remove_if_empty() == 0;
  if (chore.is_pruned) sys::trace("pruned {}", place.path);
}

void Pruner::start(Instant now) {
  std::vector<Chore> due = chores_.take_due(is_hurried_ ? kNever : now);
  for (const Chore& chore : due) expect_(chore.path, true);
  chores_.start(std::move(due), [is_hurried = is_hurried_](Chore& chore, auto& tools) {
    try {
      prune(chore, tools, is_hurried);
    } catch (const sys::Error& error) {
      sys::trace("{}", error.what());
    }
  });
}

void Pruner::collect(Instant now) {
  for (const Chore& chore : chores_.collect()) {
    if (!chore.is_pruned) expect_(chore.path, false);
    if (chore.is_pruned || plans_pruning(chore)) note_gone(chore.directory, now);
    if (chore.again) chores_.add({chore.path, chore.directory}, now + *chore.again);
  }
}

bool Pruner::plans_pruning(const Chore& chore) {
  const auto would_go = [&](const std::string& path) { return planned_.contains(path); };
  if (!chore.contents || !std::ranges::all_of(*chore.contents, would_go) || would_go(chore.path)) {
    return false;
  }
  listener_.on_receipt({.change = chore.directory,
                        .outcome = Receipt::Outcome::Skipped,
                        .plan = plan_line("prune " + chore.path)});
  return true;
}

Instant Pruner::next_step() const {
  return is_hurried_ && chores_.is_waiting() && !chores_.running() ? Instant{} : chores_.next_due();
}

}  // namespace dirwatch::deliver
