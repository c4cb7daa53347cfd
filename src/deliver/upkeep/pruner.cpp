#include "deliver/upkeep/pruner.h"

#include "deliver/work/task.h"
#include "sys/log.h"

namespace dirwatch::deliver {
namespace {

Duration prune_delay(const DeliveryOptions& options) {
  return std::max<Duration>(options.settle.value_or(0s), 1s);
}

/// What has come of one try at a directory.
struct Finding {
  bool is_pruned = false;
  std::optional<Duration> again{};
  std::optional<std::vector<std::string>> contents{};  ///< In place of pruning, in a dry run.
};

/// Each name that comes or goes changes the mtime of the directory.
Finding prune(const Change& directory, Chores::Tools& tools) try {
  const Place place = tools.resolver.source(directory);
  if (tools.resolver.inputs().paths.contains(place.path)) return {};
  if (tools.options.dry_run) return {.contents = place.enter()->list(place.path)};
  const Duration quiet = place.files().now() - place.stat().mtime;
  const Duration needed = prune_delay(tools.options);
  if (!tools.is_run_ending && quiet >= 0s && quiet < needed) {
    return place.children().empty() ? Finding{.again = needed - quiet} : Finding{};
  }
  if (place.remove_if_empty() != 0) return {};
  sys::trace("pruned {}", place.path);
  return {.is_pruned = true};
} catch (const sys::Error& error) {
  sys::trace("{}", error.what());
  return {};
}

}  // namespace

void Pruner::note_gone(const Change& file, Instant now) {
  if (!options.prune) return;
  if (options.dry_run) planned.insert(file.path);
  if (file.below().find('/') == std::string_view::npos) return;
  // A dry run knows what would be left in a directory only at its end.
  add({.type = FileType::Directory,
       .below_at = file.below_at,
       .path = std::string(file.directory())},
      options.dry_run ? kNever : now + prune_delay(options));
}

void Pruner::add(const Change& directory, Instant due) {
  if (chores.paths(Chores::Lane::Pruning).contains(directory.path)) return;
  const auto perform = [this, directory](Chores::Tools& tools) {
    return [this, directory, found = prune(directory, tools)](Instant now) {
      found.is_pruned ? note_gone(directory, now) : expect(directory.path, false);
      if (found.contents) plan(directory, *found.contents, now);
      if (found.again) add(directory, now + *found.again);
    };
  };
  chores.add(Chores::Lane::Pruning, due,
             {directory.path, Chores::Need::Final, perform,
              std::bind_front(expect, directory.path, true)});
}

void Pruner::plan(const Change& directory, const std::vector<std::string>& names, Instant now) {
  const auto would_go = [&](auto& it) { return planned.contains(sys::join(directory.path, it)); };
  if (!std::ranges::all_of(names, would_go) || planned.contains(directory.path)) return;
  listener.on_receipt({.change = directory,
                       .outcome = Receipt::Outcome::Skipped,
                       .plan = plan_line("prune " + directory.path)});
  note_gone(directory, now);
}

}  // namespace dirwatch::deliver
