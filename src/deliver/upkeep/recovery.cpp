#include "deliver/upkeep/recovery.h"

#include "deliver/files/claim.h"
#include "model/finished.h"

namespace dirwatch::deliver {

using Need = Chores::Need;

void Recovery::add_found(const Change& found, Instant now) {
  using Kind = PrivateName::Kind;
  const DeliveryOptions& options = actions.options;
  const std::optional<PrivateName> name = PrivateName::parse(found.name());
  if ((!name && !Claims::is_lock_file(found.name())) || has(found)) return;
  // A name that has just appeared is as a rule some dirwatch's move in progress, and so is one of
  // this run. It is looked at only if it is still there a moment later.
  const bool is_live = found.kind == EventKind::MovedTo;
  const bool is_own = name && name->kind != Kind::Seal &&
                      actions.system.files->is_own_id(name->id) && name->id > first_id;
  if (is_live ? is_own || !name || name->is_follower() : is_own && name->kind != Kind::Kept) return;
  const bool waits = is_live || (options.shared && !options.scan_only);
  const Instant due = waits ? now + kOthersMove : now;
  add({.file = found, .since = due}, waits ? Need::Routine : Need::Urgent, due);
}

void Recovery::add_own(const Change& hidden, Instant now) {
  const Leftover leftover{.file = hidden, .is_own = true, .since = now};
  // A look at a seal that is under way may find it still in use. So that cannot stand for the one
  // that a job asks for when it is done with the seal.
  if (leftover.name.value().kind == PrivateName::Kind::Seal)
    return add(leftover, Need::Urgent, now);
  if (!has(hidden)) add(leftover, Need::Routine, now + 1s);
}

void Recovery::add_recorded(const Guess& guess) {
  Change hidden = guess.change;
  hidden.path = guess.kept_at;
  add({.file = hidden, .is_own = true, .recorded = guess.change.stamp}, Need::Urgent, {});
}

bool Recovery::has(const Change& hidden) const {
  return chores.paths(Chores::Lane::Recovery).contains(hidden.path);
}

void Recovery::add(const Leftover& leftover, Need need, Instant due) {
  const auto perform = [this, before = leftover, need](Chores::Tools& tools) {
    Leftover it = before;
    Moves moves;
    const std::optional<Duration> again = see_to(tools, tools.listed, it, moves);
    const bool stays = std::erase_if(moves.hidden, [&](const Change& hidden) {
                         return hidden.path == it.file.path;
                       }) > 0;
    return [this, it, need, moves, again, stays](Instant now) {
      if (!again && it.recorded) listener.on_guess_checked(it.file.path);
      if (again) {
        add(it, again == kFirstLook ? need : Need::Routine, now + *again);
      } else if (stays && !has(it.file)) {
        add(it, Need::Routine, now + interval_for(it, now));
      }
      on_moves(it.file, moves);
    };
  };
  chores.add(Chores::Lane::Recovery, due, {leftover.file.path, need, perform});
}

/// An upload that has only paused goes on soon, as a rule, so the looks at a kept file thin out
/// with time. They also keep to a pace, however many files there are.
Duration Recovery::interval_for(const Leftover& leftover, Instant now) const {
  constexpr Duration kTimePerFile = 5ms;
  return std::max(std::clamp<Duration>((now - leftover.since) / 20, 1s, 30s),
                  std::ssize(chores.paths(Chores::Lane::Recovery)) * kTimePerFile);
}

}  // namespace dirwatch::deliver
