#include "deliver/upkeep/archive.h"

#include "deliver/files/restorer.h"
#include "sys/log.h"

namespace dirwatch::deliver {
namespace {

constexpr Duration kTimeBetweenLooks = 1s;
constexpr size_t kFilesPerLook = 1000;

const Destination& destination_of(std::string_view path, const Actions& actions) {
  const Destination* innermost = nullptr;
  for (const Destination* it : {actions.targets().done, actions.targets().failed}) {
    if (it == nullptr || !sys::is_within(path, it->path)) continue;
    if (innermost == nullptr || it->path.size() > innermost->path.size()) innermost = it;
  }
  if (innermost == nullptr) throw sys::Error("it is in no destination of this run");
  return *innermost;
}

}  // namespace

bool Archive::bring_back(Change file, const std::string& moved_to) {
  listener_.describe(file);
  return returns_.add({moved_to, std::move(file)}, {});
}

void Archive::add_recorded(const Guess& guess) {
  returns_.add({guess.kept_at, guess.change, true}, {});
}

void Archive::perform(Return& item, WorkQueue<Return>::Tools& tools) {
  try {
    Restorer restorer(tools.resolver, tools.actions.companions, tools.actions.spellings,
                      tools.cancelled);
    const Destination& from = destination_of(item.path, tools.actions);
    if (item.only_if_grown && !restorer.has_grown(item.file, item.path, from)) return;
    item.returned = restorer.restore(item.file, item.path, from);
    if (item.only_if_grown) tell_of_return(item.file);
  } catch (const sys::Error& error) {
    const auto* failure = dynamic_cast<const FileError*>(&error);
    item.is_gone = failure != nullptr && sys::is_absent(failure->code());
    sys::log("failed on {}: {}", item.path, error.what());
  }
}

/// Under a mount that has gone, a missing file proves nothing.
void Archive::look(Look& item, WorkQueue<Look>::Tools& tools) {
  try {
    const std::string path = item.is_destination ? sys::join(item.path, "any") : item.path;
    const Place place = tools.resolver.below(std::string(sys::parent_of(path)),
                                             sys::base_name(path), Resolver::Missing::Fail);
    item.is_gone = !item.is_destination && place.stat().error == ENOENT;
  } catch (const MountGone& gone) {
    item.lost_mount = gone.what();
  } catch (const FileError& error) {
    item.is_gone = sys::is_absent(error.code());
  } catch (const sys::Error& error) {
    sys::trace("{}", error.what());
  }
}

Instant Archive::next_look() const {
  if (is_closed_ || actions_.options.dry_run) return kNever;
  if (!has_looked_ && failures_.size() > 0) return {};
  const bool has_mounts = !actions_.mounts.empty() && !actions_.destinations().empty();
  const bool is_wanted = failures_.any_set_aside() || (has_mounts && actions_.options.tells_health);
  return is_wanted && !actions_.options.scan_only ? looked_at_ + kTimeBetweenLooks : kNever;
}

void Archive::start(Instant now) {
  // A look that overlapped a return could not tell a file that is thrown away from one that is
  // back.
  if (looks_.running() || returns_.running()) return;
  returns_.start(returns_.take_due(now), &perform);
  if (returns_.running()) return;
  if (now < next_look()) {
    has_looked_ = true;
    return;
  }
  std::vector<Look> looks;
  const std::vector<std::string> places =
      failures_.places_after(cursor_, has_looked_ ? kFilesPerLook : SIZE_MAX);
  cursor_ = has_looked_ && places.size() == kFilesPerLook ? places.back() : "";
  for (const std::string& place : places) {
    // The watcher reports the removal of a file that is in its place, except in an earlier run.
    if (!has_looked_ || failures_.is_set_aside(place)) looks.push_back({place});
  }
  for (const Destination* it : actions_.destinations()) looks.push_back({it->path, true});
  looked_at_ = now;
  has_looked_ = has_looked_ || looks.empty();
  looks_.start(std::move(looks), &look);
}

std::vector<Change> Archive::collect(Instant now) {
  if (const std::vector<Look> looks = looks_.collect(); !looks.empty()) {
    has_looked_ = true;
    looked_at_ = now;
    lost_mount_.clear();
    for (const Look& it : looks) {
      if (it.is_destination && !it.lost_mount.empty()) lost_mount_ = it.lost_mount;
      if (it.is_gone && !it.is_destination) failures_.drop(it.path);
    }
  }
  std::vector<Change> returned;
  for (Return& it : returns_.collect()) {
    if (it.only_if_grown) listener_.on_guess_checked(it.path);
    if (it.is_gone) failures_.drop(it.path);
    if (!it.returned) continue;
    failures_.note_return(it.path, *it.returned);
    returned.push_back(std::move(*it.returned));
  }
  return returned;
}

void Archive::close(bool interrupts) {
  is_closed_ = true;
  returns_.close(interrupts);
  looks_.close(true);
}

Instant Archive::next_step() const {
  if (looks_.running() || returns_.running()) return kNever;
  return std::min(returns_.next_due(), next_look());
}

}  // namespace dirwatch::deliver
