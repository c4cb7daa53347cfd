#include "deliver/upkeep/archive.h"

#include "sys/log.h"

namespace dirwatch::deliver {
namespace {

constexpr Chores::Lane kArchiveLane = Chores::Lane::Archive;
constexpr Duration kTimeBetweenLooks = 1s;
constexpr size_t kFilesPerLook = 1000;

struct Presence {
  bool is_gone = false;
  std::string lost_mount{};
};

/// Under a mount that has gone, a missing file proves nothing.
Presence look_for(const std::string& path, Resolver& resolver) try {
  const Place place = resolver.below(std::string(sys::parent_of(path)), sys::base_name(path));
  return {.is_gone = place.stat().error == ENOENT};
} catch (const MountGone& gone) {
  return {.lost_mount = gone.what()};
} catch (const sys::Error& error) {
  sys::trace("{}", error.what());
  return {.is_gone = sys::is_absent(code_of(error))};
}

}  // namespace

/// The watcher reports the removal of a failed file that is in its place, but not one from before
/// this run. So the first look is at all the failures.
Archive::Archive(const Actions& actions, Chores& chores, DeliveryListener& listener,
                 Failures& failures, std::function<void(const Change&)> on_return)
    : actions_(actions),
      chores_(chores),
      listener_(listener),
      failures_(failures),
      on_return_(std::move(on_return)) {
  if (actions.options.dry_run || (failures.size() == 0 && next_look() == kNever)) return;
  add_look(failures.places_after("", SIZE_MAX), Chores::Need::Urgent);
}

bool Archive::bring_back(Change file, const std::string& moved_to) {
  if (chores_.paths(kArchiveLane).contains(moved_to)) return false;
  listener_.describe(file);
  add_return(file, moved_to, Restore::Always);
  return true;
}

void Archive::add_return(const Change& file, const std::string& moved_to, Restore when) {
  const auto perform = [this, file, moved_to, when](Chores::Tools& tools) {
    std::optional<Change> returned;
    bool is_gone = false;
    try {
      returned = restore(tools, file, moved_to, when);
    } catch (const sys::Error& error) {
      is_gone = sys::is_absent(code_of(error));
      sys::log("failed on {}: {}", moved_to, error.what());
    }
    if (returned && when == Restore::IfGrown) tell_of_return(file);
    return [this, moved_to, when, returned, is_gone](Instant /*now*/) {
      --returning_;
      if (when == Restore::IfGrown) listener_.on_guess_checked(moved_to);
      if (is_gone) failures_.drop(moved_to);
      if (!returned) return;
      failures_.note_return(moved_to, *returned);
      on_return_(*returned);
    };
  };
  chores_.add(kArchiveLane, {},
              {moved_to, Chores::Need::Urgent, perform, [this] { ++returning_; }});
}

/// A look that overlapped a return could not tell a file that is thrown away from one that is back.
Instant Archive::next_look() const {
  const DeliveryOptions& options = actions_.options;
  if (options.dry_run || options.scan_only || chores_.is_closed()) return kNever;
  const bool is_wanted =
      failures_.any_set_aside() ||
      (options.tells_health && !actions_.mounts.empty() && !actions_.destinations().empty());
  return is_wanted && chores_.paths(kArchiveLane).empty() ? looked_at_ + kTimeBetweenLooks : kNever;
}

void Archive::look() {
  std::vector<std::string> places = failures_.places_after(cursor_, kFilesPerLook);
  cursor_ = places.size() == kFilesPerLook ? places.back() : "";
  std::erase_if(places, [this](const std::string& it) { return !failures_.is_set_aside(it); });
  add_look(std::move(places), Chores::Need::None);
}

void Archive::add_look(std::vector<std::string> places, Chores::Need need) {
  const auto perform = [this, places = std::move(places)](Chores::Tools& tools) {
    std::vector<std::string> gone;
    for (const std::string& place : places) {
      if (!tools.cancelled && look_for(place, tools.resolver).is_gone) gone.push_back(place);
    }
    std::string lost_mount;
    for (const Destination* it : tools.actions.destinations()) {
      if (lost_mount.empty())
        lost_mount = look_for(sys::join(it->path, "any"), tools.resolver).lost_mount;
    }
    return [this, gone, lost_mount](Instant now) {
      looked_at_ = now;
      lost_mount_ = lost_mount;
      for (const std::string& place : gone) failures_.drop(place);
    };
  };
  chores_.add(kArchiveLane, {}, {"", need, perform});
}

}  // namespace dirwatch::deliver
