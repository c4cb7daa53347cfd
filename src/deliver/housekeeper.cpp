#include "deliver/housekeeper.h"

#include <algorithm>
#include <utility>

#include "deliver/files/claim.h"
#include "deliver/files/restorer.h"
#include "deliver/plan.h"
#include "model/own_names.h"
#include "sys/log.h"

namespace dirwatch::deliver {
namespace {

using Phase = PrivateName::Phase;

constexpr size_t kChoresPerJob = 256;
/// Each guess is looked at once a second, or so much less often as keeps to this pace.
constexpr Duration kTimePerGuess = 5ms;
constexpr Duration kAfterFailure = 30s;
/// Another dirwatch's move is over in this time, unless it is copying.
constexpr Duration kOthersMove = 1s;

std::optional<PrivateName> private_name_of(std::string_view path) {
  return PrivateName::parse(sys::base_name(path));
}

/// Whether the name's fate is that of another with the same id.
bool is_follower(const PrivateName& name) {
  return name.phase == Phase::With || name.phase == Phase::More;
}

Duration prune_delay(const DeliveryOptions& options) {
  return std::max<Duration>(options.settle.value_or(0s), 1s);
}

}  // namespace

/// The job's side.
class Housekeeper::Round {
 public:
  Round(const Actions& actions, const std::atomic<bool>& cancelled, bool is_closing)
      : actions_(actions),
        cancelled_(cancelled),
        is_closing_(is_closing),
        resolver_(actions.resolver()) {}

  void perform(Chore& chore) {
    try {
      Restorer restorer(resolver_, actions_.companions, cancelled_);
      if (chore.kind == Chore::Kind::Prune) {
        prune(chore);
      } else if (chore.kind == Chore::Kind::Failure) {
        chore.is_lost = is_gone(chore);
      } else if (is_partial_name(sys::base_name(chore.key()))) {
        recover(chore);
      } else if (const Destination* at = destination_of(chore.key()); at == nullptr) {
        if (chore.kind == Chore::Kind::Restore)
          throw sys::Error("it is in no destination of this run");
      } else if (chore.kind == Chore::Kind::Guess) {
        chore.moves = restorer.review(chore.guess, *at);
      } else {
        chore.moves = restorer.restore(chore.file, chore.key(), *at);
      }
    } catch (const FileError& error) {
      const bool is_gone = sys::is_absent(error.code()) || error.code() == ELOOP;
      chore.is_lost = is_gone && chore.kind == Chore::Kind::Restore;
      if (!is_gone || chore.is_lost) note_failure(chore, error.what());
    } catch (const std::exception& error) {
      note_failure(chore, error.what());
    }
  }

 private:
  static void note_failure(Chore& chore, std::string_view what) {
    if (chore.kind == Chore::Kind::Prune) return sys::trace("{}", what);
    if (!std::exchange(chore.has_warned, true)) sys::log("failed on {}: {}", chore.key(), what);
    if (chore.kind != Chore::Kind::Restore) chore.again = kAfterFailure;
  }

  /// A directory that is missing may be an unmounted one, and proves nothing.
  bool is_gone(const Chore& chore) const {
    FileOps& files = resolver_.files();
    const std::string& path = chore.key();
    return files.stat(AT_FDCWD, path, sys::Follow::No).error == ENOENT &&
           files.stat(AT_FDCWD, std::string(sys::parent_of(path)), sys::Follow::Yes).error == 0;
  }

  const Destination* destination_of(std::string_view path) const {
    const Destination* innermost = nullptr;
    for (const Destination* it : actions_.move_destinations()) {
      if (!sys::is_within(path, it->path)) continue;
      if (innermost == nullptr || it->path.size() > innermost->path.size()) innermost = it;
    }
    return innermost;
  }

  static bool has_leader(const Place& hidden, const PrivateName& name) {
    return std::ranges::any_of(hidden.neighbours(), [&](const std::string& neighbour) {
      const std::optional<PrivateName> other = PrivateName::parse(neighbour);
      return other && other->id == name.id && other->phase != Phase::More &&
             other->phase != name.phase;
    });
  }

  /// Two dirwatches can serve one directory, each for files of its own.
  bool is_selected(const Change& file, FileType type) const {
    const SetOptions& sets = actions_.options.sets;
    if (file.is_root) return true;
    const std::string_view below = std::string_view(file.path).substr(file.below_at - 1);
    return type == FileType::Directory ? sets.folders && sets.filter->allows_directory(below)
                                       : sets.filter->selects(below);
  }

  void recover(Chore& chore) {
    Change file = chore.file;
    file.path = chore.key();
    const Place hidden = resolver_.source(file);
    std::optional<PrivateName> name = PrivateName::parse(hidden.name());
    if (!name) return Claim::clear(hidden);
    if (is_follower(*name) && has_leader(hidden, *name)) return;
    if (name->phase == Phase::More) {
      hidden.unlink();
      return;
    }
    if (name->may_be_cut()) name->complete(hidden.neighbours());
    const Place home = hidden.sibling(name->original);
    file.path = home.path;
    file.kind = EventKind::Existing;
    file.is_guess = true;
    if (chore.kind == Chore::Kind::Leftover && !resolver_.files().is_own_id(name->id) &&
        !is_selected(file, hidden.stat().type)) {
      return sys::trace("leaving {} to a run that selects {}", hidden.path, home.name());
    }
    std::unique_ptr<Claim> claim;
    // Taking a claim makes a file, which is too much for each look at a guess that stands.
    const bool only_looks = name->phase == Phase::Kept || !hidden.exists();
    if (actions_.options.shared && !only_looks && !(claim = Claim::take(home))) {
      chore.again = kOthersMove;
      return;
    }
    Mover(resolver_, actions_.companions, cancelled_, chore.moves)
        .recover(file, *name, actions_.move_destinations());
  }

  /// Each name that comes or goes changes the mtime of the directory.
  void prune(Chore& chore) {
    FileOps& files = *actions_.system.files;
    const Place place = resolver_.source(chore.file);
    if (resolver_.inputs().has(place.path)) return;
    if (actions_.options.dry_run) {
      const std::vector<Place> children = place.children();
      chore.contents.emplace();
      for (const Place& child : children) chore.contents->push_back(child.path);
      return;
    }
    const Duration quiet = files.now() - place.stat().mtime;
    const Duration needed = prune_delay(actions_.options);
    if (!is_closing_ && quiet >= 0s && quiet < needed) {
      if (place.children().empty()) chore.again = needed - quiet;
      return;
    }
    chore.is_pruned = files.unlink(place.directory->get(), place.name(), AT_REMOVEDIR) == 0;
    if (chore.is_pruned) sys::trace("pruned {}", place.path);
  }

  const Actions& actions_;
  const std::atomic<bool>& cancelled_;
  bool is_closing_;
  Resolver resolver_;
};

void Housekeeper::add_leftover(const Change& found, Instant now) {
  const DeliveryOptions& options = actions_->options;
  const std::optional<PrivateName> name = private_name_of(found.path);
  // A name that has just appeared is some dirwatch's move in progress, and so is one of this run.
  const bool is_live = found.kind == EventKind::MovedTo;
  if ((is_live && !options.shared) || (!name && !options.shared) ||
      (name && actions_->system.files->is_own_id(name->id) &&
       (is_live || name->phase != Phase::Kept))) {
    return;
  }
  const bool waits = is_live || (options.shared && !options.scan_only);
  add({.kind = Chore::Kind::Leftover, .file = found, .is_urgent = !waits},
      waits ? now + kOthersMove : now);
}

void Housekeeper::add_guess(const Guess& guess, Instant now, bool is_recalled) {
  if (!is_recalled) listener_.on_guess(guess);
  add({.kind = Chore::Kind::Guess, .file = guess.change, .guess = guess, .is_urgent = is_recalled},
      is_recalled ? now : now + guess_interval());
}

void Housekeeper::add_moves(const Change& file, const Moves& moves, Instant now) {
  if (moves.guess) add_guess(*moves.guess, now);
  if (moves.stranded) add({.kind = Chore::Kind::Leftover, .file = *moves.stranded}, now + 1s);
  if (moves.is_taken) add_prune(file, now);
  for (const Moves& orphan : moves.of_orphans) add_moves(file, orphan, now);
}

void Housekeeper::add_planned(const Change& file, Instant now) {
  if (!actions_->options.prune) return;
  planned_.insert(file.path);
  add_prune(file, now);
}

void Housekeeper::add_failure(const Receipt& failure) {
  schedule({.kind = Chore::Kind::Failure,
            .file = failure.change,
            .guess = {.change{}, .kept_at = failure.moved_to},
            .is_urgent = true},
           {});
}

void Housekeeper::add_restore(const Change& file, const std::string& moved_to, Instant now) {
  schedule({.kind = Chore::Kind::Restore,
            .file = file,
            .guess = {.change{}, .kept_at = moved_to},
            .is_urgent = true},
           now);
}

void Housekeeper::add_prune(const Change& inside, Instant now) {
  if (!actions_->options.prune || inside.below().find('/') == std::string_view::npos) return;
  add({.kind = Chore::Kind::Prune,
       .file = {.type = FileType::Directory,
                .below_at = inside.below_at,
                .path = std::string(inside.directory())}},
      is_closing_                 ? now
      : actions_->options.dry_run ? kNever
                                  : now + prune_delay(actions_->options));
}

/// A later guess at the same place is about another file, so it needs a chore of its own.
void Housekeeper::add(Chore chore, Instant due) {
  const bool may_repeat = chore.kind == Chore::Kind::Guess && !private_name_of(chore.key());
  if (may_repeat || !keys_.contains(chore.key())) schedule(std::move(chore), due);
}

void Housekeeper::schedule(Chore chore, Instant due) {
  if (*cancelled_ || (is_closing_ && chore.kind != Chore::Kind::Prune)) return;
  keys_.insert(chore.key());
  const std::optional<PrivateName> name = private_name_of(chore.key());
  if (name && !is_follower(*name)) ids_.insert(name->id);
  if (chore.is_urgent) ++urgent_;
  chores_.emplace(due, std::move(chore));
}

void Housekeeper::start(Instant now) {
  if (now < next_step()) return;
  std::vector<Chore> due;
  while (!chores_.empty() && (is_closing_ || chores_.begin()->first <= now) &&
         due.size() < kChoresPerJob) {
    Chore chore = std::move(chores_.extract(chores_.begin()).mapped());
    const std::optional<PrivateName> name = private_name_of(chore.key());
    if (name && is_follower(*name) && ids_.contains(name->id)) {
      keys_.erase(chore.key());
      if (chore.is_urgent) --urgent_;
      continue;
    }
    if (chore.kind == Chore::Kind::Prune) echoes_.expect_pruning(chore.file.path, now);
    due.push_back(std::move(chore));
  }
  job_.start(executor_, [due = std::move(due), actions = actions_, cancelled = cancelled_,
                         is_closing = is_closing_]() mutable {
    Round round(*actions, *cancelled, is_closing);
    for (Chore& chore : due) round.perform(chore);
    return std::move(due);
  });
}

Housekeeper::Findings Housekeeper::collect(Instant now) {
  Findings findings;
  if (std::optional<std::vector<Chore>> chores = job_.take()) {
    for (Chore& chore : *chores) conclude(std::move(chore), now, findings);
  }
  return findings;
}

void Housekeeper::conclude(Chore chore, Instant now, Findings& findings) {
  keys_.erase(chore.key());
  const std::optional<PrivateName> name = private_name_of(chore.key());
  if (name && !is_follower(*name)) ids_.erase(ids_.find(name->id));
  if (std::exchange(chore.is_urgent, false)) --urgent_;

  const Moves moves = std::exchange(chore.moves, {});
  if (const std::optional<Change>& back = moves.returned) {
    const bool is_restored = chore.kind == Chore::Kind::Restore && back->path == chore.file.path;
    (is_restored ? findings.restored : findings.returned).push_back(*back);
  }
  if (chore.is_lost) findings.lost.push_back(chore.file.path);
  if (moves.stranded) {
    add({.kind = Chore::Kind::Leftover, .file = *moves.stranded}, now + kAfterFailure);
  }
  if (chore.kind == Chore::Kind::Prune && !chore.is_pruned) echoes_.cancel_pruning(chore.file.path);
  if (moves.is_taken || chore.is_pruned || plans_pruning(chore)) add_prune(chore.file, now);
  if (moves.guess && moves.guess->kept_at != chore.key()) return add_guess(*moves.guess, now);
  const std::optional<Duration> again =
      moves.guess ? guess_interval() : std::exchange(chore.again, std::nullopt);
  if (again) {
    schedule(std::move(chore), now + *again);
  } else if (chore.kind == Chore::Kind::Guess) {
    listener_.on_guess_over(chore.guess);
  }
}

bool Housekeeper::plans_pruning(const Chore& chore) {
  const auto would_go = [&](const std::string& path) { return planned_.contains(path); };
  if (!chore.contents || !std::ranges::all_of(*chore.contents, would_go) ||
      !planned_.insert(chore.file.path).second) {
    return false;
  }
  listener_.on_receipt({.change = chore.file,
                        .outcome = Receipt::Outcome::Skipped,
                        .plan = plan_line("prune " + chore.file.path)});
  return true;
}

Duration Housekeeper::guess_interval() const {
  return std::max<Duration>(1s, static_cast<int64_t>(chores_.size()) * kTimePerGuess);
}

void Housekeeper::close() {
  is_closing_ = true;
  std::erase_if(chores_, [](const auto& it) { return it.second.kind != Chore::Kind::Prune; });
}

void Housekeeper::abort() {
  *cancelled_ = true;
  chores_.clear();
}

Instant Housekeeper::next_step() const {
  if (job_.running() || chores_.empty()) return kNever;
  return is_closing_ ? Instant{} : chores_.begin()->first;
}

}  // namespace dirwatch::deliver
