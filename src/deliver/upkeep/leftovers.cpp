#include "deliver/upkeep/leftovers.h"

#include <algorithm>
#include <utility>

#include "deliver/files/claim.h"
#include "model/finished.h"
#include "sys/log.h"

namespace dirwatch::deliver {
namespace {

using Kind = PrivateName::Kind;

constexpr Duration kAfterFailure = 30s;

bool has_claim(Claims& claims, const Place& home, sys::Share share) {
  try {
    return claims.take(home, share) == Claims::Holder::Us;
  } catch (const FileError& error) {
    if (!Claims::is_lasting(error.code())) throw;
    return true;
  }
}

/// Whether the version that a seal vouches for is under its own name. The seal has only the head of
/// a long name.
bool has_sealed_file(const Place& seal, const PrivateName& name, Change file) {
  const auto is_sealed = [&](const std::string& candidate) {
    if (PrivateName::head_of(candidate) != name.original) return false;
    const Place place = seal.sibling(candidate);
    file.type = place.stat().type;
    file.may_probe = false;
    try {
      const Seal its = seal_of(place, {.file = file, .seen = look_at(place, file)});
      return its.place().path == seal.path && its.made_at();
    } catch (const FileError& error) {
      if (!sys::is_absent(error.code())) throw;
      return false;
    }
  };
  return name.may_be_cut() ? std::ranges::any_of(seal.neighbours(), is_sealed)
                           : is_sealed(name.original);
}

}  // namespace

Leftovers::Neighbours::Neighbours(const Place& place) {
  std::vector<std::string> names;
  checked(place.files().list(place.directory->get(), names), "cannot read {}",
          sys::parent_of(place.path));
  for (const std::string& text : names) {
    std::optional<PrivateName> name = PrivateName::parse(text);
    if (!name || name->kind == Kind::Seal) continue;
    if (name->kind == Kind::More) {
      tails[{name->id, name->companion()}] = std::move(name->original);
    } else if (name->kind == Kind::With) {
      companion_ids.insert(name->id);
      last_ids[name->original] = std::max(last_ids[name->original], name->id);
    } else {
      ids.insert(name->id);
      if (name->kind == Kind::Taken) taken.emplace(name->original, text);
      keys.emplace(std::move(name->original), name->key);
    }
  }
}

bool Leftovers::Neighbours::has_leader(const PrivateName& name) const {
  if (name.kind == Kind::Seal) return keys.contains({name.original, name.id});
  return ids.contains(name.id) || (name.kind == Kind::More && companion_ids.contains(name.id));
}

/// Whether a companion of the same name was hidden after this one, and has lost its file too.
bool Leftovers::Neighbours::has_later_orphan(const PrivateName& companion) const {
  const auto last = last_ids.find(companion.original);
  return last != last_ids.end() && last->second > companion.id && !ids.contains(last->second);
}

const Leftovers::Neighbours& Leftovers::neighbours_of(const Place& place) {
  return directories_.try_emplace(std::string(sys::parent_of(place.path)), place).first->second;
}

std::optional<Duration> Leftovers::see_to(Leftover& leftover, Moves& moves) {
  try {
    return recover(leftover, moves);
  } catch (const sys::Error& error) {
    if (sys::is_absent(code_of(error)) || code_of(error) == ELOOP) return std::nullopt;
    if (!std::exchange(leftover.has_warned, true)) {
      sys::log("failed on {}: {}", leftover.file.path, error.what());
    }
    return kAfterFailure;
  }
}

std::optional<Duration> Leftovers::recover(Leftover& leftover, Moves& moves) {
  Change file = leftover.file;
  const Place hidden = resolver_.source(file);
  if (!leftover.name) {
    Claims::clear(hidden, file.file_system.share);
    return std::nullopt;
  }
  PrivateName& name = *leftover.name;
  const sys::FileInfo info = looked_at(hidden.stat(), "it");
  // dirwatch's seals and tails are empty. Anything else under such a name is somebody's file.
  const bool is_empty = info.type == FileType::File && info.size == 0;
  const bool is_seal = name.kind == Kind::Seal && is_empty;
  const bool is_tail = name.kind == Kind::More && is_empty;
  // As a rule it leaves with its file. If that turns out not to be its own, a later look sees so.
  if ((is_seal || is_tail || name.kind == Kind::With) && neighbours_of(hidden).has_leader(name)) {
    leftover.seemed_alone = false;
    return kGuessQuiet;
  }
  // The later version is the one that goes with the file, so it has the first claim to the name.
  if (name.kind == Kind::With && neighbours_of(hidden).has_later_orphan(name)) return kOthersMove;
  if (is_seal) return recover_seal(leftover, hidden, moves);
  if (is_tail) {
    hidden.unlink();
    return std::nullopt;
  }
  if (name.may_be_cut() && !leftover.is_name_whole) {
    const auto& tails = neighbours_of(hidden).tails;
    const auto tail = tails.find({name.id, name.companion()});
    if (tail != tails.end() && name.original.size() + tail->second.size() <= NAME_MAX) {
      name.original += tail->second;
    }
    leftover.is_name_whole = true;
  }

  const Place home = hidden.sibling(name.original);
  file.path = home.path;
  file.kind = EventKind::Existing;
  file.is_guess = true;
  if (!leftover.is_own && !is_selected(file, info, name)) {
    sys::trace("leaving {} to a run that selects {}", hidden.path, home.name());
    return std::nullopt;
  }
  // Taking a claim makes a file, which is too much for each look at a guess that stands.
  Claims claims(Claims::Purpose::Recovery);
  if (name.kind != Kind::Kept && !has_claim(claims, home, file.file_system.share)) {
    return kOthersMove;
  }
  resume(leftover, file, moves);
  // The watcher finds the files in a directory that was taken by mistake.
  if (info.type == FileType::Directory && !actions_.options.sets.folders) moves = {};
  return std::nullopt;
}

/// Goes on from where the private name of a file says that its move had come to.
void Leftovers::resume(const Leftover& leftover, const Change& file, Moves& moves) {
  const PrivateName& name = leftover.name.value();
  HiddenSet set(resolver_, actions_.companions, moves);
  if (!set.find(file, name)) return;
  if (leftover.recorded) {
    std::vector<sys::FileInfo> infos;
    for (const HiddenSet::Member& member : set.members()) infos.push_back(member.info());
    set.keep_until(name.when() + kGuessQuiet);
    moves.was_handled = true;
    return leftover.recorded->same_version(combined_stamp(infos)) ? set.discard() : set.put_back();
  }
  // The name does not say where a file is being sent, so that always takes the seal.
  const bool is_believed = name.kind != Kind::Taken && !name.is_follower() &&
                           (set.find_seal() || (leftover.is_own && name.kind != Kind::Sent));
  if (!is_believed) return set.put_back();

  const WallTime now = resolver_.files().now();
  const sys::Writer writer = set.file().found.writer;
  const bool is_half_deleted =
      name.kind == Kind::Spent && set.file().file.type == FileType::Directory;
  const bool has_changed = (set.file().key() != name.key && !is_half_deleted) ||
                           (name.kind == Kind::Kept && set.companions_digest() != name.number);
  const Destination* to = actions_.destination_for(set.verdict());
  if (has_changed || (name.kind == Kind::Sent && to == nullptr)) {
    has_changed ? set.give_up() : set.put_back();
    moves.was_handled = true;
    if (name.kind == Kind::Kept && moves.returned) tell_of_return(file);
  } else if (name.kind == Kind::Sent) {
    // The name does not say whether the set was handled on a guess, so without a lease it was.
    if (writer != sys::Writer::None) set.keep_until(now + kGuessQuiet);
    Mover mover(set, *to, name.when(), resolver_, actions_.companions, moves);
    mover.resume(name.number);
    mover.send(cancelled_);
  } else if (name.kind == Kind::Kept && (now < name.when() || writer == sys::Writer::Present)) {
    set.leave_hidden();
  } else {
    sys::trace("deleting {}", set.file().hidden().path);
    set.discard();
  }
}

/// Removes a seal whose file has gone or changed.
std::optional<Duration> Leftovers::recover_seal(Leftover& leftover, const Place& seal,
                                                Moves& moves) {
  const PrivateName& name = leftover.name.value();
  // The move that it waits for may be another dirwatch's to make, so it is looked at again.
  if (has_sealed_file(seal, name, leftover.file)) {
    leftover.seemed_alone = false;
    moves.hidden.push_back(leftover.file);
    return std::nullopt;
  }
  // The job that has the claim may be this run's, and then leaves a seal that is of no use.
  Claims claims(Claims::Purpose::Recovery);
  if (!has_claim(claims, seal.sibling(name.original), leftover.file.file_system.share)) {
    return kFirstLook;
  }
  if (is_still_taken(seal, name) || has_sealed_file(seal, name, leftover.file)) {
    leftover.seemed_alone = false;
    return kOthersMove;
  }
  // A listing may miss a file that a job is just renaming, so it takes two to show none.
  if (!std::exchange(leftover.seemed_alone, true)) return kFirstLook;
  seal.unlink();
  return std::nullopt;
}

/// Whether a crash has left a file of the seal's name hidden, which may be the one that it is for.
/// The listing may instead have seen a move in progress, but with the claim held, that is over.
bool Leftovers::is_still_taken(const Place& seal, const PrivateName& name) {
  const auto [first, last] = neighbours_of(seal).taken.equal_range(name.original);
  return std::any_of(first, last, [&](const auto& it) {
    return !sys::is_absent(seal.sibling(it.second).stat().error);
  });
}

/// Two dirwatches can serve one directory, each for files of its own. But any of them can have
/// hidden a directory, if that took the name of a file just before its move.
bool Leftovers::is_selected(const Change& file, const sys::FileInfo& info,
                            const PrivateName& name) const {
  const SetOptions& sets = actions_.options.sets;
  if (file.is_root) return true;
  return info.type == FileType::Directory
             ? (sets.folders && sets.filter->allows_directory(file.slash_below())) ||
                   (name.kind == Kind::Taken && sets.filter->selects(file.slash_below()))
             : sets.filter->selects(file.slash_below());
}

}  // namespace dirwatch::deliver
