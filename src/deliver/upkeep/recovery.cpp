#include "deliver/upkeep/recovery.h"

#include <algorithm>

#include "deliver/files/claim.h"
#include "model/finished.h"
#include "sys/log.h"

namespace dirwatch::deliver {
namespace {

using Kind = PrivateName::Kind;

constexpr Duration kAfterFailure = 30s;
/// Another dirwatch's move is over in this time, unless it is copying.
constexpr Duration kOthersMove = 1s;

}  // namespace

/// The private names in one directory.
struct Recovery::Neighbours {
  std::map<std::pair<uint64_t, uint32_t>, std::string> tails{};  ///< By id and companion.
  std::set<uint64_t> ids{};                                      ///< Of files.
  std::set<uint64_t> companion_ids{};
  std::set<std::pair<std::string, uint64_t>> keys{};  ///< Of files, with their names.
  std::multimap<std::string, std::string> taken{};  ///< Those that have no key yet, by their names.

  explicit Neighbours(const Place& place) {
    std::vector<std::string> names;
    checked(place.files().list(place.directory->get(), names), "cannot read {}",
            sys::parent_of(place.path));
    for (const std::string& text : names) {
      std::optional<PrivateName> name = PrivateName::parse(text);
      if (!name || name->kind == Kind::Seal) continue;
      if (name->kind == Kind::More) {
        tails[{name->id, name->number}] = std::move(name->original);
      } else if (name->kind == Kind::With) {
        companion_ids.insert(name->id);
      } else {
        ids.insert(name->id);
        if (name->kind == Kind::Taken) taken.emplace(name->original, text);
        keys.emplace(std::move(name->original), name->key);
      }
    }
  }

  bool has_leader(const PrivateName& name) const {
    if (name.kind == Kind::Seal) return keys.contains({name.original, name.id});
    return ids.contains(name.id) || (name.kind == Kind::More && companion_ids.contains(name.id));
  }
};

/// The job's side. It lists a directory at most once, however many private names that has.
class Recovery::Round {
 public:
  void operator()(Item& item, WorkQueue<Item>::Tools& tools) {
    try {
      recover(item, tools);
    } catch (const sys::Error& error) {
      const auto* failure = dynamic_cast<const FileError*>(&error);
      const bool is_gone =
          failure != nullptr && (sys::is_absent(failure->code()) || failure->code() == ELOOP);
      if (is_gone) return;
      if (!std::exchange(item.has_warned, true))
        sys::log("failed on {}: {}", item.path, error.what());
      item.again = kAfterFailure;
    }
  }

 private:
  const Neighbours& neighbours_of(const Place& place) {
    return directories_.try_emplace(std::string(sys::parent_of(place.path)), place).first->second;
  }

  void recover(Item& item, WorkQueue<Item>::Tools& tools) {
    const Actions& actions = tools.actions;
    Change file = item.file;
    const Place hidden = tools.resolver.source(file);
    if (!item.name) return Claims::clear(hidden, file.file_system.share);
    PrivateName& name = *item.name;
    const sys::FileInfo info = hidden.stat();
    checked(-info.error, "cannot look at it");
    // dirwatch's seals and tails are empty. Anything else under such a name is somebody's file.
    const bool is_empty = info.type == FileType::File && info.size == 0;
    const bool is_seal = name.kind == Kind::Seal && is_empty;
    const bool is_tail = name.kind == Kind::More && is_empty;
    // As a rule it leaves with its file. If that turns out not to be its own, a later look sees so.
    if ((is_seal || is_tail || name.kind == Kind::With) && neighbours_of(hidden).has_leader(name)) {
      item.again = kGuessQuiet;
      item.seemed_alone = false;
      return;
    }
    if (is_tail) {
      hidden.unlink();
      return;
    }
    if (name.may_be_cut() && !is_seal && !item.is_name_whole) {
      const auto& tails = neighbours_of(hidden).tails;
      const auto tail = tails.find({name.id, name.kind == Kind::With ? name.number : 0});
      if (tail != tails.end() && name.original.size() + tail->second.size() <= NAME_MAX)
        name.original += tail->second;
      item.is_name_whole = true;
    }

    const Place home = hidden.sibling(name.original);
    file.path = home.path;
    file.kind = EventKind::Existing;
    file.is_guess = true;
    if (!is_seal && !item.knowledge.is_own && !is_selected(actions, file, info, name)) {
      return sys::trace("leaving {} to a run that selects {}", hidden.path, home.name());
    }
    // The move that a seal waits for may be another dirwatch's to make, so it is looked at again.
    if (is_seal && has_sealed_file(hidden, name, file)) {
      item.moves.hidden.push_back(item.file);
      item.seemed_alone = false;
      return;
    }
    // Taking a claim makes a file, which is too much for each look at a guess that stands.
    Claims claims(Claims::Purpose::Recovery);
    if (name.kind != Kind::Kept && !has_claim(claims, home, file.file_system.share)) {
      item.again = kOthersMove;
      // The job that has the claim may be this run's, and then leaves a seal that is of no use.
      if (is_seal) item.again = kFirstLook;
    } else if (is_seal) {
      // A listing may miss a file that a job is just renaming, so it takes two to show none.
      if (is_still_taken(hidden, name) || has_sealed_file(hidden, name, file)) {
        item.again = kOthersMove;
        item.seemed_alone = false;
      } else if (std::exchange(item.seemed_alone, true)) {
        hidden.unlink();
      } else {
        item.again = kFirstLook;
      }
    } else {
      Mover(tools.resolver, actions.companions, actions.targets(), tools.cancelled, item.moves)
          .recover(file, name, item.knowledge);
      // The watcher finds the files in a directory that was taken by mistake.
      if (info.type == FileType::Directory && !actions.options.sets.folders) item.moves = {};
    }
  }

  /// Two dirwatches can serve one directory, each for files of its own. But any of them can have
  /// hidden a directory, if that took the name of a file just before its move.
  static bool is_selected(const Actions& actions, const Change& file, const sys::FileInfo& info,
                          const PrivateName& name) {
    const SetOptions& sets = actions.options.sets;
    if (file.is_root) return true;
    return info.type == FileType::Directory
               ? (sets.folders && sets.filter->allows_directory(file.slash_below())) ||
                     (name.kind == Kind::Taken && sets.filter->selects(file.slash_below()))
               : sets.filter->selects(file.slash_below());
  }

  static bool has_claim(Claims& claims, const Place& home, sys::Share share) {
    try {
      return claims.take(home, share) == Claims::Holder::Us;
    } catch (const FileError& error) {
      if (!Claims::is_lasting(error.code())) throw;
      return true;
    }
  }

  /// Whether a crash has left a file of the seal's name hidden, which may be the one that it is
  /// for. The listing may instead have seen a move in progress, but with the claim held, that is
  /// over.
  bool is_still_taken(const Place& seal, const PrivateName& name) {
    const auto [first, last] = neighbours_of(seal).taken.equal_range(name.original);
    return std::any_of(first, last, [&](const auto& it) {
      return !sys::is_absent(seal.sibling(it.second).stat().error);
    });
  }

  /// Whether the version that a seal vouches for is under its own name, or has been hidden since
  /// the directory was listed. The seal has only the head of a long name.
  static bool has_sealed_file(const Place& seal, const PrivateName& name, Change file) {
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

  std::map<std::string, Neighbours> directories_;
};

void Recovery::add_found(const Change& found, Instant now) {
  const DeliveryOptions& options = actions_.options;
  const std::optional<PrivateName> name = PrivateName::parse(found.name());
  if (!name && !Claims::is_lock_file(found.name())) return;
  // A name that has just appeared is as a rule some dirwatch's move in progress, and so is one of
  // this run. It is looked at only if it is still there a moment later.
  const bool is_live = found.kind == EventKind::MovedTo;
  const bool is_own = name && name->kind != Kind::Seal &&
                      actions_.system.files->is_own_id(name->id) && name->id > first_id_;
  if (is_live ? is_own || !name || name->is_follower() : is_own && name->kind != Kind::Kept) return;
  const bool waits = is_live || (options.shared && !options.scan_only);
  add(found, {}, !waits, waits ? now + kOthersMove : now);
}

void Recovery::add_own(const Change& hidden, Instant now) {
  const bool is_seal = PrivateName::parse(hidden.name()).value().kind == Kind::Seal;
  add(hidden, {.is_own = true}, is_seal, is_seal ? now : now + 1s);
}

void Recovery::add_recorded(const Guess& guess) {
  Change hidden = guess.change;
  hidden.path = guess.kept_at;
  add(hidden, {.is_own = true, .recorded = guess.change.stamp}, true, {});
}

void Recovery::add(const Change& hidden, Mover::Knowledge knowledge, bool is_urgent, Instant due) {
  // A look at a seal that is under way, or is over, may have found it still in use. So it cannot
  // stand for the one that a job asks for when it is done with the seal.
  const bool is_spent_seal = knowledge.is_own && is_urgent && !knowledge.recorded;
  if (queue_.has(hidden.path) && !is_spent_seal) return;
  schedule({hidden.path, hidden, PrivateName::parse(hidden.name()), knowledge, due, is_urgent},
           due);
}

void Recovery::schedule(Item item, Instant due) {
  const bool is_urgent = item.is_urgent;
  if (!is_closed_ && queue_.add_another(std::move(item), due) && is_urgent) ++urgent_;
}

void Recovery::start(Instant now) {
  queue_.start(queue_.take_due(now), Round());
}

std::vector<Recovery::Result> Recovery::collect(Instant now) {
  std::vector<Result> results;
  for (Item& item : queue_.collect()) {
    if (item.is_urgent) --urgent_;
    item.is_urgent = item.is_urgent && item.again == kFirstLook;
    Moves moves = std::exchange(item.moves, {});
    std::optional<Duration> again = std::exchange(item.again, std::nullopt);
    if (!again && item.knowledge.recorded) listener_.on_guess_checked(item.path);
    if (std::erase_if(moves.hidden, [&](const Change& it) { return it.path == item.path; }) > 0 &&
        !again) {
      again = interval_for(item, now);
    }
    if (moves.is_taken || moves.returned || !moves.hidden.empty())
      results.push_back({item.file, std::move(moves)});
    if (again) schedule(std::move(item), now + *again);
  }
  return results;
}

/// An upload that has only paused goes on soon, as a rule, so the looks at a kept file thin out
/// with time. They also keep to a pace, however many files there are.
Duration Recovery::interval_for(const Item& item, Instant now) const {
  constexpr Duration kTimePerFile = 5ms;
  return std::max(std::clamp<Duration>((now - item.since) / 20, 1s, 30s),
                  static_cast<int64_t>(queue_.size()) * kTimePerFile);
}

}  // namespace dirwatch::deliver
