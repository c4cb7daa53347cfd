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
  queue_.add({path, {.type = FileType::Directory, .below_at = file.below_at, .path = path}},
             options_.dry_run ? kNever : now + prune_delay(options_));
}

/// Each name that comes or goes changes the mtime of the directory.
void Pruner::prune(Item& item, WorkQueue<Item>::Tools& tools, bool is_hurried) {
  const Place place = tools.resolver.source(item.directory);
  if (tools.resolver.inputs().has(place.path)) return;
  if (tools.actions.options.dry_run) {
    const std::vector<Place> children = place.children();
    item.contents.emplace();
    for (const Place& child : children) item.contents->push_back(child.path);
    return;
  }
  const Duration quiet = place.files().now() - place.stat().mtime;
  const Duration needed = prune_delay(tools.actions.options);
  if (!is_hurried && quiet >= 0s && quiet < needed) {
    if (place.children().empty()) item.again = needed - quiet;
    return;
  }
  item.is_pruned = place.remove_if_empty() == 0;
  if (item.is_pruned) sys::trace("pruned {}", place.path);
}

void Pruner::start(Instant now) {
  std::vector<Item> due = queue_.take_due(is_hurried_ ? kNever : now);
  for (const Item& item : due) expect_(item.path, true);
  queue_.start(std::move(due), [is_hurried = is_hurried_](Item& item, auto& tools) {
    try {
      prune(item, tools, is_hurried);
    } catch (const sys::Error& error) {
      sys::trace("{}", error.what());
    }
  });
}

void Pruner::collect(Instant now) {
  for (const Item& item : queue_.collect()) {
    if (!item.is_pruned) expect_(item.path, false);
    if (item.is_pruned || plans_pruning(item)) note_gone(item.directory, now);
    if (item.again) queue_.add({item.path, item.directory}, now + *item.again);
  }
}

bool Pruner::plans_pruning(const Item& item) {
  const auto would_go = [&](const std::string& path) { return planned_.contains(path); };
  if (!item.contents || !std::ranges::all_of(*item.contents, would_go) || would_go(item.path)) {
    return false;
  }
  listener_.on_receipt({.change = item.directory,
                        .outcome = Receipt::Outcome::Skipped,
                        .plan = plan_line("prune " + item.path)});
  return true;
}

Instant Pruner::next_step() const {
  return is_hurried_ && queue_.is_waiting() && !queue_.running() ? Instant{} : queue_.next_due();
}

}  // namespace dirwatch::deliver
