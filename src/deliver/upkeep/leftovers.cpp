#include "deliver/upkeep/leftovers.h"

#include "deliver/files/claim.h"
#include "deliver/work/mover.h"
#include "model/finished.h"
#include "sys/log.h"

namespace dirwatch::deliver {
namespace {

/// One look at a private name. Each step returns as see_to() does.
struct LeftoverLook {
  using Kind = PrivateName::Kind;

  JobContext& job;
  Neighbourhoods& listed;
  Leftover& leftover;
  Moves& moves;

  PrivateName& name = leftover.name.value();
  const Place hidden = job.resolver.source(leftover.file);
  const sys::FileInfo info = looked_at(hidden.stat(), "it");
  const bool seemed_alone = std::exchange(leftover.seemed_alone, false);
  Claims claims{Claims::Purpose::Recovery};

  std::optional<Duration> recover() {
    // dirwatch's seals and tails are empty. Anything else under such a name is somebody's file.
    const bool is_empty = info.type == FileType::File && info.size == 0;
    const bool is_seal = name.kind == Kind::Seal && is_empty;
    const bool is_tail = name.kind == Kind::More && is_empty;
    // As a rule it leaves with its file. If that turns out not to be its own, a later look sees so.
    if ((is_seal || is_tail || name.kind == Kind::With) && has_leader()) return kGuessQuiet;
    // The later version is the one that goes with the file, so it has the first claim to the name.
    if (name.kind == Kind::With && has_later_orphan()) return kOthersMove;
    if (is_seal) return recover_seal();
    if (is_tail) {
      hidden.unlink();
      return std::nullopt;
    }
    if (name.may_be_cut() && !leftover.is_name_whole) {
      const std::string& tail = neighbours().tails[{name.id, name.companion()}];
      if (name.original.size() + tail.size() <= NAME_MAX) name.original += tail;
      leftover.is_name_whole = true;
    }

    Change file = leftover.file;
    file.path = hidden.sibling(name.original).path;
    file.kind = EventKind::Existing;
    file.is_guess = true;
    if (!leftover.is_own && !file.is_root && !is_selected(file.slash_below())) {
      sys::trace("leaving {} to a run that selects {}", hidden.path, name.original);
      return std::nullopt;
    }
    // Taking a claim makes a file, which is too much for each look at a guess that stands.
    if (name.kind != Kind::Kept && !take_claim()) return kOthersMove;
    resume(file);
    // The watcher finds the files in a directory that was taken by mistake.
    if (info.type == FileType::Directory && !job.options.sets.folders) moves = {};
    return std::nullopt;
  }

  /// Goes on from where the private name of a file says that its move had come to.
  void resume(const Change& file) {
    HiddenSet set(job.resolver, job.companions, moves);
    if (!set.find(file, name)) return;
    if (leftover.recorded) {
      const Stamp now = combined_stamp(set.members(), &HiddenSet::Member::info);
      set.keep_until(name.when() + kGuessQuiet);
      moves.was_handled = true;
      return leftover.recorded->same_version(now) ? set.discard() : set.put_back();
    }
    // The name does not say where a file is being sent, so that always takes the seal.
    const bool is_believed = name.kind != Kind::Taken && !name.is_follower() &&
                             (set.find_seal() || (leftover.is_own && name.kind != Kind::Sent));
    if (!is_believed) return set.put_back();

    const WallTime now = job.files.now();
    const sys::Writer writer = set.file().found.writer;
    const bool is_half_deleted =
        name.kind == Kind::Spent && set.file().file.type == FileType::Directory;
    const bool has_changed = (set.file().key() != name.key && !is_half_deleted) ||
                             (name.kind == Kind::Kept && set.companions_digest() != name.number);
    if (has_changed || (name.kind == Kind::Sent && !job.actions.destination_for(set.verdict()))) {
      has_changed ? set.give_up() : set.put_back();
      moves.was_handled = true;
      if (name.kind == Kind::Kept && moves.returned) tell_of_return(file);
    } else if (name.kind == Kind::Sent) {
      // The name does not say whether the set was handled on a guess, so without a lease it was.
      if (writer != sys::Writer::None) set.keep_until(now + kGuessQuiet);
      send(job, set, moves);
    } else if (name.kind == Kind::Kept && (now < name.when() || writer == sys::Writer::Present)) {
      set.leave_hidden();
    } else {
      sys::trace("deleting {}", set.file().hidden().path);
      set.discard();
    }
  }

  /// Removes a seal whose file has gone or changed.
  std::optional<Duration> recover_seal() {
    // The move that it waits for may be another dirwatch's to make, so it is looked at again.
    if (has_sealed_file()) {
      moves.hidden.push_back(leftover.file);
      return std::nullopt;
    }
    // The job that has the claim may be this run's, and then leaves a seal that is of no use.
    if (!take_claim()) return kFirstLook;
    if (is_still_taken() || has_sealed_file()) return kOthersMove;
    // A listing may miss a file that a job is just renaming, so it takes two to show none.
    leftover.seemed_alone = true;
    if (!seemed_alone) return kFirstLook;
    hidden.unlink();
    return std::nullopt;
  }

  bool take_claim() {
    const Place home = hidden.sibling(name.original);
    return claims.take(home, leftover.file.file_system.share) == Claims::Holder::Us;
  }

  Neighbours& neighbours() const {
    return listed.try_emplace(std::string(sys::parent_of(hidden.path)), hidden).first->second;
  }

  bool has_leader() const {
    const Neighbours& all = neighbours();
    if (name.kind == Kind::Seal) return all.keys.contains({name.original, name.id});
    return all.ids.contains(name.id) ||
           (name.kind == Kind::More && all.companion_ids.contains(name.id));
  }

  /// Whether a companion of the same name was hidden after this one, and has lost its file too.
  bool has_later_orphan() const {
    const uint64_t last = neighbours().last_ids[name.original];
    return last > name.id && !neighbours().ids.contains(last);
  }

  /// Whether the version that a seal vouches for is under its own name. The seal has only the head
  /// of a long name.
  bool has_sealed_file() const {
    const auto is_sealed = [&](const std::string& candidate) {
      if (PrivateName::head_of(candidate) != name.original) return false;
      const Place place = hidden.sibling(candidate);
      try {
        const Seal its = seal_of(place, glance_at(place, leftover.file));
        return its.place.path == hidden.path && its.made_at();
      } catch (const FileError& error) {
        if (!sys::is_absent(error.code)) throw;
        return false;
      }
    };
    return name.may_be_cut() ? std::ranges::any_of(hidden.neighbours(), is_sealed)
                             : is_sealed(name.original);
  }

  /// Whether a crash has left a file of the seal's name hidden, which may be the one that it is
  /// for. The listing may instead have seen a move in progress, but with the claim held, that is
  /// over.
  bool is_still_taken() const {
    const auto [first, last] = neighbours().taken.equal_range(name.original);
    return std::any_of(first, last, [&](const auto& it) {
      return !sys::is_absent(hidden.sibling(it.second).stat().error);
    });
  }

  /// Two dirwatches can serve one directory, each for files of its own. But any of them can have
  /// hidden a directory, if that took the name of a file just before its move.
  bool is_selected(std::string_view below) const {
    const SetOptions& sets = job.options.sets;
    if (info.type != FileType::Directory) return sets.filter->selects(below);
    return (sets.folders && sets.filter->allows_directory(below)) ||
           (name.kind == Kind::Taken && sets.filter->selects(below));
  }
};

}  // namespace

Neighbours::Neighbours(const Place& place) {
  using enum PrivateName::Kind;
  for (const std::string& text : place.directory->list(sys::parent_of(place.path))) {
    std::optional<PrivateName> name = PrivateName::parse(text);
    if (!name || name->kind == Seal) continue;
    if (name->kind == More) {
      tails[{name->id, name->companion()}] = std::move(name->original);
    } else if (name->kind == With) {
      companion_ids.insert(name->id);
      last_ids[name->original] = std::max(last_ids[name->original], name->id);
    } else {
      ids.insert(name->id);
      if (name->kind == Taken) taken.emplace(name->original, text);
      keys.emplace(std::move(name->original), name->key);
    }
  }
}

std::optional<Duration> see_to(JobContext& job, Neighbourhoods& listed, Leftover& leftover,
                               Moves& moves) try {
  if (leftover.name) return LeftoverLook{job, listed, leftover, moves}.recover();
  Claims::clear(job.resolver.source(leftover.file), leftover.file.file_system.share);
  return std::nullopt;
} catch (const sys::Error& error) {
  constexpr Duration kAfterFailure = 30s;
  if (is_dead_end(code_of(error))) return std::nullopt;
  if (!std::exchange(leftover.has_warned, true))
    sys::log("failed on {}: {}", leftover.file.path, error.what());
  return kAfterFailure;
}

}  // namespace dirwatch::deliver
