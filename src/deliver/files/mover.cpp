#include "deliver/files/mover.h"

#include <algorithm>
#include <mutex>

#include "deliver/files/restorer.h"
#include "deliver/files/set_names.h"
#include "deliver/files/temporary_file.h"
#include "sys/log.h"

namespace dirwatch::deliver {
namespace {

using Phase = PrivateName::Phase;

uint32_t in_epoch_seconds(WallTime time) {
  return static_cast<uint32_t>(epoch_seconds(time));
}

uint32_t short_hash(std::string_view text) {
  return static_cast<uint32_t>(lasting_hash(text));
}

uint32_t short_hash(const Stamp& stamp) {
  return short_hash(sys::formatted("{}/{}", stamp.size, stamp.mtime.time_since_epoch().count()));
}

Change wanted_in(const Destination& to, const Change& file, WallTime when) {
  return to.file_at(file, sys::join(to.path, to.relative_name(file, when)));
}

bool are_alike(const Place& copy, const Place& original) {
  const sys::FileInfo there = copy.stat();
  const sys::FileInfo here = original.stat();
  return there.error == 0 && there.size == here.size && there.mtime == here.mtime;
}

/// A folder is deleted whole or not at all, so what would stop that half way has to show first.
void check_removable(const Place& place, uint64_t device) {
  const sys::FileInfo info = place.stat();
  if (info.type != FileType::Directory) return;
  const int result = info.starts_mount(device)
                         ? -EBUSY
                         : place.files().check_writable(place.open(kDirectoryOnly).get());
  checked(result, "cannot delete in its sub-directory {}", place.name());
  for (const Place& child : place.children()) check_removable(child, info.device);
}

}  // namespace

void Mover::take(std::span<Source> sources, const Destination* to) {
  const uint64_t id = resolver_.files().new_id();
  try {
    for (Source& source : sources) {
      if (!hide(source, id) && members_.empty()) return;
    }
    if (!are_unchanged()) return put_back();
    if (to == nullptr) return discard();
    send(*to, resolver_.files().now(), std::nullopt);
  } catch (const std::exception&) {
    put_back();
    throw;
  }
}

/// Returns whether it was still there.
bool Mover::hide(Source& source, uint64_t id) {
  Member member{.file = source.file, .home = resolver_.source(source.file), .name{}};
  member.source = &source;
  member.name = {.phase = source.companion == 0 ? Phase::Taken : Phase::With,
                 .id = id,
                 .number = source.companion,
                 .original = member.home.name()};
  const std::optional<std::string> overflow = member.name.overflow();
  int result =
      overflow ? member.home.sibling(*overflow).open(O_WRONLY | O_CREAT | O_EXCL).get() : 0;
  if (result >= 0) result = member.home.rename_over(member.hidden());
  if (result < 0) unhide(member);
  if (result == -ENOENT) return false;
  checked(result, "cannot take {} out of its directory",
          source.companion == 0 ? "it" : member.file.path);

  // Another machine's clock proves nothing.
  const WallTime now = member.home.files().now();
  const WallTime quiet_since =
      source.file.file_system.is_remote ? now : std::min(source.seen.info.ctime, now);
  if (source.is_guess && quiet_since + kGuessQuiet > now) {
    keep_until_ = std::max(keep_until_.value_or(now), quiet_since + kGuessQuiet);
  }
  members_.push_back(std::move(member));
  return true;
}

/// The rename has changed the ctime, so without a lease a new mtime now has to count as a write.
bool Mover::are_unchanged() {
  return std::ranges::all_of(members_, [](const Member& member) {
    if (member.source == nullptr) return true;
    const sys::Probe& seen = member.source->seen;
    const WallTime mtime = seen.info.mtime;
    return member.source->compare(member.hidden()) == Source::Condition::Same &&
           (seen.info.mtime == mtime || seen.writer == sys::Writer::None);
  });
}

/// One rename of the file settles what a crash would mean for all.
void Mover::enter_phase(Phase phase, uint32_t time, uint32_t digest, uint32_t number) {
  Member& file = members_.front();
  const PrivateName name{phase, file.name.id, time, digest, number, file.name.original};
  checked(file.hidden().rename_over(file.home.sibling(name.text())), "cannot rename it in {}",
          file.file.directory());
  file.name = name;
}

/// `number` is given when a move that a crash has cut short is resumed.
void Mover::send(const Destination& to, WallTime when, std::optional<uint64_t> number) {
  const Change wanted = wanted_in(to, members_.front().file, when);
  SetNames names(companions_, wanted,
                 [&](const Change& it) { return resolver_.destination(to.path, it.below()); });
  std::vector<Place> contents;
  for (const Member& member : members_) names.add(member.companion());
  std::vector<Place> targets;

  // A crash may have left the number unused, and another set may have had it since.
  uint64_t chosen = number.value_or(0);
  bool resumes = number.has_value();
  if (resumes && members_.size() > 1) {
    const std::vector<Place> places = names.places(chosen);
    for (size_t i = 0; i < places.size(); ++i) {
      if (places[i].exists() && !are_alike(places[i], members_[i].hidden())) resumes = false;
    }
  }

  const auto try_to_place = [&] {
    // Two sets that want the same names must not choose the same number.
    static std::mutex choosing;
    std::unique_lock lock(choosing, std::defer_lock);
    if (members_.size() > 1 && !resumes) {
      lock.lock();
      chosen = names.first_free();
      enter_phase(Phase::Sent, in_epoch_seconds(when), short_hash(to.path),
                  static_cast<uint32_t>(chosen));
    }
    targets = names.places(chosen);
    return place_all(targets, contents, resumes);
  };

  if (try_to_place()) {
    for (Member& member : members_) unhide(member);
    moves_ = {.is_taken = true, .moved_to = targets.front().path};
    if (keep_until_) note_guess(moves_.moved_to);
    return;
  }

  std::vector<std::unique_ptr<TemporaryFile>> copies;
  for (const Member& member : members_) {
    check_removable(member.hidden(), member.home.directory->stat().device);
    copies.push_back(TemporaryFile::copy_of(member.hidden(), member.file.follow(),
                                            to.inside(resolver_), FileOps::Owner::Kept,
                                            cancelled_));
    copies.back()->close();
    contents.push_back(copies.back()->place());
  }
  if (!are_unchanged()) return put_back();
  if (!try_to_place()) checked(-EXDEV, "cannot move it to {}", targets.front().path);
  try {
    for (const Place& target : targets) target.sync_directory();
    discard();
  } catch (const std::exception&) {
    if (moves_.is_taken) throw;
    for (const Place& target : targets) target.remove_all();
    throw;
  }
  if (moves_.is_taken) moves_.moved_to = targets.front().path;
}

/// Renames the members to their targets, or their copies if there are any. Returns false, with
/// nothing renamed, if the targets are on another mount.
bool Mover::place_all(std::vector<Place>& targets, const std::vector<Place>& copies, bool resumes) {
  const auto content = [&](size_t i) { return copies.empty() ? members_[i].hidden() : copies[i]; };
  for (size_t i = members_.size(); i-- > 0;) {
    if (resumes && !copies.empty() && are_alike(targets[i], content(i))) continue;
    // Across mounts, rename(2) says so before it looks at any name.
    const int result = content(i).rename_to_free(targets[i]);
    if (result == 0) continue;
    for (size_t placed = i + 1; placed < members_.size(); ++placed) {
      targets[placed].rename_over(content(placed));
    }
    if (result == -EXDEV) return false;
    checked(result, "cannot move it to {}", targets[i].path);
  }
  return true;
}

void Mover::discard() {
  Member& file = members_.front();
  if (!are_unchanged()) return put_back();
  const bool is_one_file = members_.size() == 1 && file.file.type != FileType::Directory;
  if (!is_one_file) check_removable(file.hidden(), file.home.directory->stat().device);
  if (keep_until_) {
    enter_phase(Phase::Kept, in_epoch_seconds(*keep_until_ + 1s), short_hash(handled_stamp()));
    moves_.is_taken = true;
    return note_guess(file.hidden().path);
  }
  if (!is_one_file) {
    enter_phase(Phase::Spent);
    moves_.is_taken = true;
  }
  for (size_t i = members_.size(); i-- > 0;) {
    Member& member = members_[i];
    member.hidden().remove_all();
    unhide(member);
  }
  moves_.is_taken = true;
}

Stamp Mover::handled_stamp() const {
  std::vector<sys::FileInfo> infos;
  infos.reserve(members_.size());
  for (const Member& it : members_)
    infos.push_back(it.source != nullptr ? it.source->seen.info : it.found);
  Stamp stamp = combined_stamp(infos);
  const Change& file = members_.front().file;
  if (file.type != FileType::Directory) {
    stamp.identity = Stamp::of(infos.front(), file.file_system).identity;
  }
  return stamp;
}

void Mover::note_guess(std::string kept_at) {
  Change file = members_.front().file;
  file.stamp = handled_stamp();
  moves_.guess = {std::move(file), std::move(kept_at), keep_until_.value() - kGuessQuiet};
}

/// Clears up after a member that no longer has its private name.
void Mover::unhide(Member& member) {
  if (const auto overflow = member.name.overflow()) member.home.sibling(*overflow).unlink();
  member.is_hidden = false;
}

void Mover::put_back() {
  if (members_.empty() || !members_.front().is_hidden) return;
  Member& file = members_.front();
  const auto strand = [&] {
    moves_.stranded = file.file;
    moves_.stranded->path = file.hidden().path;
  };
  if (moves_.is_taken) return strand();
  try {
    if (file.name.phase == Phase::Sent) enter_phase(Phase::Taken);
    for (size_t i = members_.size(); i-- > 0;) {
      Member& member = members_[i];
      if (!member.is_hidden) continue;
      Place home = member.home;
      const sys::FileInfo info = member.hidden().stat();
      // Where a rename is a link and an unlink, a crash can leave both names.
      const bool is_back =
          info.links > 1 && home.stat().inode == info.inode && info.type != FileType::Directory;
      const int result = is_back ? member.hidden().unlink() : member.hidden().rename_to_free(home);
      if (result != -ENOENT) checked(result, "cannot give {} its name back", member.hidden().path);
      unhide(member);
      if (result != 0) continue;
      if (home.path != member.file.path) {
        sys::log("{} was replaced before it was handled; it is now {}", member.file.path,
                 home.path);
      }
      if (&member != &file) continue;
      moves_.returned = file.file;
      moves_.returned->path = home.path;
      moves_.returned->stamp = Stamp::of(info, file.file.file_system);
    }
  } catch (const std::exception& error) {
    sys::log_line(error.what());
    strand();
  }
}

void Mover::recover(const Change& found, const PrivateName& name,
                    std::span<const Destination* const> destinations) {
  Member file{.file = found, .home = resolver_.source(found), .name = name};
  const sys::FileInfo info = file.hidden().stat();
  if (sys::is_absent(info.error)) return;
  checked(-info.error, "cannot look at {}", file.hidden().path);
  file.file.type = info.type;
  file.found = look_at(file.hidden(), file.file).info;
  members_.push_back(file);
  for (const Companions::Companion& companion : companions_.with(file.file)) {
    if (!companion.moves || name.phase == Phase::With) continue;
    Member member{.file = companion.file, .home = resolver_.source(companion.file), .name{}};
    member.name = {Phase::With, name.id, 0, 0, companion.number, member.home.name()};
    member.found = member.hidden().stat();
    if (!sys::is_absent(member.found.error)) members_.push_back(std::move(member));
  }
  for (const Member& it : members_) checked(-it.found.error, "cannot look at {}", it.hidden().path);

  const WallTime time{std::chrono::seconds(name.time)};
  const auto to = std::ranges::find(destinations, name.digest,
                                    [](const Destination* it) { return short_hash(it->path); });
  if (name.phase == Phase::Sent && to != destinations.end()) {
    resume(**to);
  } else if (name.phase == Phase::Spent) {
    discard();
  } else if (name.phase != Phase::Kept || short_hash(handled_stamp()) != name.digest) {
    put_back();
    if (name.phase == Phase::Kept && moves_.returned) tell_of_growth(file.file);
  } else if (file.home.files().now() < time) {
    moves_.guess = {file.file, file.hidden().path, time - kGuessQuiet};
  } else {
    sys::trace("deleting {}, which has had its five quiet minutes", file.hidden().path);
    discard();
  }
}

/// The name does not say whether the set was handled on a guess, so without a lease it counts as
/// one. A write that may have come after the move began then shows as growth.
void Mover::resume(const Destination& to) {
  Member& file = members_.front();
  const WallTime began{std::chrono::seconds(file.name.time)};
  if (look_at(file.hidden(), file.file).writer != sys::Writer::None) {
    keep_until_ = resolver_.files().now() + kGuessQuiet;
    const FileSystem& file_system = file.file.file_system;
    if (!file_system.is_remote)
      file.found.mtime = std::min(file.found.mtime, began - file_system.mtime_step());
  }
  send(to, began, file.name.number);
}

std::vector<std::string> Mover::targets_for(std::span<const Source> sources, const Destination& to,
                                            Resolver& resolver, const Companions& companions) {
  // No directory may be made, and in one that is missing no name is taken.
  const auto nowhere = std::make_shared<const Descriptor>(resolver.files(), -EBADF);
  const auto locate = [&](const Change& it) -> Place {
    try {
      return resolver.below(to.path, it.below(), Resolver::Missing::Fail);
    } catch (const FileError&) {
      return {nowhere, it.path};
    }
  };
  const Change wanted = wanted_in(to, sources.front().file, resolver.files().now());
  SetNames names(companions, wanted, locate);
  for (const Source& source : sources) names.add(source.companion);
  std::vector<std::string> paths;
  for (const Place& place : names.places(names.first_free())) paths.push_back(place.path);
  return paths;
}

}  // namespace dirwatch::deliver
