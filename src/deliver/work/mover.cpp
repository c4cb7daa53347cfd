#include "deliver/work/mover.h"

namespace dirwatch::deliver {
namespace {

using Copies = std::vector<std::unique_ptr<TemporaryFile>>;

/// The steps of send().
struct Mover {
  JobContext& job;
  HiddenSet& set;
  Moves& moves;

  const std::vector<HiddenSet::Member>& members = set.members();
  const Destination& to = *job.actions.destination_for(set.verdict());
  /// Some of the targets may be there already.
  bool resumes = set.file().name.kind == PrivateName::Kind::Sent;
  const WallTime when = resumes ? set.file().name.when() : job.files.now();
  const SetNames names =
      set.names_like(to.wanted_for(set.file().file, when), to.locator(job.resolver));
  std::vector<Place> targets{};

  void send() {
    // The crash may have left the number unused, and another set may have had it since.
    if (resumes) targets = names.places(set.file().name.number);
    for (size_t i = 0; resumes && i < targets.size(); ++i) {
      resumes = !targets[i].exists() || !names.shares_number(i) ||
                are_alike(targets[i], members[i].hidden());
    }
    // The inode stays behind if a writer may still have it, or an NFS client may still reach it.
    const bool needs_copy = set.is_to_be_kept() || set.file().file.file_system.needs_new_inode();
    if (!needs_copy && try_to_rename()) return;
    Copies copies;
    try {
      set.seal();
      set.check_removable();
      for (const HiddenSet::Member& it : members) {
        copies.push_back(TemporaryFile::copy_of(it.hidden(), it.file.follow(),
                                                to.inside(job.resolver), FileOps::Owner::Kept,
                                                job.cancelled));
        copies.back()->close();
      }
    } catch (const sys::Error& error) {
      copies.clear();
      // A file that dirwatch may not read, or a folder with a FIFO in it, can still be renamed.
      const bool is_uncopyable = code_of(error) == 0 || code_of(error) == EACCES;
      if (needs_copy && is_uncopyable && try_to_rename()) return;
      throw;
    }
    if (!set.are_unchanged()) return set.give_up();
    if (!try_to_place(copies)) checked(-EXDEV, "cannot move it to {}", targets.front().path);
    discard_originals();
  }

  bool try_to_rename() {
    if (!try_to_place({})) return false;
    moves.moved_to = targets.front().path;
    set.note_gone();
    return true;
  }

  /// Returns false if the destination is on another mount. Another set may take the same number at
  /// the same moment, and the loser then chooses again.
  bool try_to_place(const Copies& copies) {
    constexpr int kMostRaces = 100;
    int result = -EEXIST;
    for (int races = 0; result == -EEXIST && races < kMostRaces; ++races) {
      if (!resumes && (members.size() > 1 || !copies.empty()))
        set.rename_as(PrivateName::Kind::Sent, when, names.first_free());
      targets = names.places(set.file().name.number);
      result = place_all(copies);
      resumes = resumes && result != -EEXIST;
    }
    if (result != -EXDEV) checked(result, "cannot move it to {}", targets.front().path);
    return result == 0;
  }

  /// Renames the members to their targets, or their copies if there are any: all of them, or none.
  /// Returns as FileOps does.
  int place_all(const Copies& copies) {
    const auto content = [&](size_t i) {
      return copies.empty() ? members[i].hidden() : copies[i]->place();
    };
    for (size_t i = members.size(); i-- > 0;) {
      if (resumes && !copies.empty() && are_alike(targets[i], content(i))) continue;
      // Across mounts, rename(2) says so before it looks at any name.
      const int result = members.size() > 1 && names.shares_number(i)
                             ? content(i).rename_to(targets[i])
                             : content(i).rename_to_free(targets[i]);
      if (result == 0) continue;
      while (++i < members.size()) targets[i].rename_over(content(i));
      return result;
    }
    return 0;
  }

  void discard_originals() {
    try {
      for (const Place& target : targets) target.sync_directory();
      set.discard();
    } catch (const std::exception&) {
      try {
        if (!moves.is_taken) std::ranges::for_each(targets, &Place::remove_all);
      } catch (const sys::Error&) {
        // A copy that cannot be taken back must not get a twin. So the move stands, and recovery
        // finishes it.
        set.note_taken();
      }
      if (moves.is_taken) moves.moved_to = targets.front().path;
      throw;
    }
    if (moves.is_taken) {
      moves.moved_to = targets.front().path;
    } else if (set.verdict() == Seal::Verdict::Failed) {
      // The file has changed and is run again, so no failure would stand for this copy.
      std::ranges::for_each(targets, &Place::remove_all);
    }
  }
};

}  // namespace

void send(JobContext& job, HiddenSet& set, Moves& moves) {
  Mover{job, set, moves}.send();
}

}  // namespace dirwatch::deliver
