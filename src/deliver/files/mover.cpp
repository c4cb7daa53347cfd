#include "deliver/files/mover.h"

#include "deliver/files/temporary_file.h"

namespace dirwatch::deliver {
namespace {

/// A file that dirwatch may not read, or a folder with a FIFO in it, can still be renamed.
bool is_uncopyable(const sys::Error& error) {
  return code_of(error) == 0 || code_of(error) == EACCES;
}

}  // namespace

Mover::Mover(HiddenSet& set, const Destination& to, WallTime when, Resolver& resolver,
             const Companions& companions, Moves& moves)
    : set_(set),
      to_(to),
      when_(when),
      resolver_(resolver),
      moves_(moves),
      names_(companions, to.wanted_for(set.file().file, when),
             [this](const Change& it) { return resolver_.destination(to_.path, it.below()); }) {
  for (const HiddenSet::Member& it : set.members()) names_.add(it.name.companion(), it.home.name());
}

/// The crash may have left the number unused, and another set may have had it since.
void Mover::resume(uint64_t number) {
  number_ = number;
  targets_ = names_.places(number);
  resumes_ = true;
  for (size_t i = 0; resumes_ && i < targets_.size(); ++i) {
    resumes_ = !targets_[i].exists() || !names_.shares_number(i) ||
               are_alike(targets_[i], set_.members()[i].hidden());
  }
}

void Mover::send(const std::atomic<bool>& cancelled) {
  // The inode stays behind if a writer may still have it, or an NFS client may still reach it.
  const bool needs_copy = set_.is_to_be_kept() || set_.file().file.file_system.needs_new_inode();
  if (!needs_copy && try_to_rename()) return;
  std::vector<std::unique_ptr<TemporaryFile>> copies;
  std::vector<Place> contents;
  try {
    set_.seal();
    set_.check_removable();
    for (const HiddenSet::Member& member : set_.members()) {
      copies.push_back(TemporaryFile::copy_of(member.hidden(), member.file.follow(),
                                              to_.inside(resolver_), FileOps::Owner::Kept,
                                              cancelled));
      copies.back()->close();
      contents.push_back(copies.back()->place());
    }
  } catch (const sys::Error& error) {
    copies.clear();
    if (needs_copy && is_uncopyable(error) && try_to_rename()) return;
    throw;
  }
  if (!set_.are_unchanged()) return set_.give_up();
  if (!try_to_place(contents)) checked(-EXDEV, "cannot move it to {}", targets_.front().path);
  discard_originals();
}

bool Mover::try_to_rename() {
  if (!try_to_place({})) return false;
  moves_.moved_to = targets_.front().path;
  set_.note_gone();
  return true;
}

/// Returns false if the destination is on another mount. Another set may take the same number at
/// the same moment, and the loser then chooses again.
bool Mover::try_to_place(const std::vector<Place>& copies) {
  constexpr int kMostRaces = 100;
  int result = -EEXIST;
  for (int races = 0; result == -EEXIST && races < kMostRaces; ++races) {
    if (!resumes_ && (set_.members().size() > 1 || !copies.empty())) {
      number_ = names_.first_free();
      set_.rename_as(PrivateName::sent(when_, number_));
    }
    targets_ = names_.places(number_);
    result = place_all(copies);
    resumes_ = resumes_ && result != -EEXIST;
  }
  if (result != -EXDEV) checked(result, "cannot move it to {}", targets_.front().path);
  return result == 0;
}

/// Renames the members to their targets, or their copies if there are any: all of them, or none.
/// Returns as FileOps does.
int Mover::place_all(const std::vector<Place>& copies) {
  const std::vector<HiddenSet::Member>& members = set_.members();
  const auto content = [&](size_t i) { return copies.empty() ? members[i].hidden() : copies[i]; };
  for (size_t i = members.size(); i-- > 0;) {
    if (resumes_ && !copies.empty() && are_alike(targets_[i], content(i))) continue;
    // Across mounts, rename(2) says so before it looks at any name.
    const int result = members.size() > 1 && names_.shares_number(i)
                           ? content(i).rename_to(targets_[i])
                           : content(i).rename_to_free(targets_[i]);
    if (result == 0) continue;
    for (size_t placed = i + 1; placed < members.size(); ++placed) {
      targets_[placed].rename_over(content(placed));
    }
    return result;
  }
  return 0;
}

void Mover::discard_originals() {
  const auto withdraw_copies = [&] {
    for (const Place& target : targets_) target.remove_all();
  };
  try {
    for (const Place& target : targets_) target.sync_directory();
    set_.discard();
  } catch (const std::exception&) {
    try {
      if (!moves_.is_taken) withdraw_copies();
    } catch (const sys::Error&) {
      // A copy that cannot be taken back must not get a twin. So the move stands, and recovery
      // finishes it.
      set_.note_taken();
    }
    if (moves_.is_taken) moves_.moved_to = targets_.front().path;
    throw;
  }
  if (moves_.is_taken) {
    moves_.moved_to = targets_.front().path;
  } else if (set_.verdict() == Seal::Verdict::Failed) {
    // The file has changed and is run again, so no failure would stand for this copy.
    withdraw_copies();
  }
}

}  // namespace dirwatch::deliver
