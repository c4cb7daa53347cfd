#include "deliver/work/mover.h"
#include "deliver/work/task.h"
#include "sys/error.h"
#include "sys/log.h"

namespace dirwatch::deliver {
namespace {

using Standing = CompanionUsers::Standing;

/// The file is the first of `sources`. Once it has left its name, `follows` is asked whether each
/// of the others goes with it. If the file or a companion of its own is not the version that was
/// handled, all go back.
void take_set(JobContext& job, std::span<Source> sources, Seal::Verdict verdict, Moves& moves,
              const std::function<bool(Source&)>& follows = {}) {
  HiddenSet set(job.resolver, job.companions, moves, verdict);
  const bool deletes = job.actions.destination_for(verdict) == nullptr;
  sys::ensure(!deletes || verdict == Seal::Verdict::Succeeded, "no failed file is deleted");
  try {
    if (!set.hide(sources.front())) return;
    for (Source& source : sources.subspan(1)) {
      if (follows(source)) set.hide(source);
    }
    if (!set.are_unchanged()) return set.give_up();
    deletes ? set.discard() : send(job, set, moves);
  } catch (const std::exception&) {
    set.undo();
    throw;
  }
}

/// Takes a companion, or a file in a folder, as if it were a file with no companions.
void take_alone(JobContext& job, Task& task, Source& source, Seal::Verdict verdict) {
  Moves& moves = task.moves();
  if (std::exchange(source.companion, 0) != 0) moves.companions.push_back(source.file.path);
  Moves its;
  try {
    take_set(job, {&source, 1}, verdict, its);
  } catch (const sys::Error&) {
    std::ranges::move(its.hidden, std::back_inserter(moves.hidden));
    throw;
  }
  std::ranges::move(its.hidden, std::back_inserter(moves.hidden));
}

/// For a file that has not left with them. Otherwise the next file of that name would find an old
/// marker and start too soon.
void take_own_companions(JobContext& job, Task& task, Seal::Verdict verdict) {
  for (Source& source : task.sources) {
    if (job.companions.is_own(source.companion)) take_alone(job, task, source, verdict);
  }
}

/// Only what was handled is deleted. If a folder holds anything else, its selected files go one by
/// one, and it stays. Returns false, having done nothing, if the folder can go whole.
bool delete_selected(JobContext& job, Task& task) {
  const Source& folder = task.sources.front();
  std::vector<Source> selected;
  std::vector<Change> directories;
  size_t others = 0;
  const auto sort = [&](const Place& place, const sys::Probe& probe) {
    Change file = folder.file;
    file.path = place.path;
    file.type = probe.info.type;
    if (file.type == FileType::Directory) {
      // It comes just after the names in it, and stays unless one of those goes.
      if (!selected.empty() && sys::is_within(selected.back().file.path, file.path))
        directories.push_back(std::move(file));
    } else if (job.actions.selects(file, probe.info)) {
      selected.push_back({.file = std::move(file), .seen = probe, .is_guess = folder.is_guess});
    } else {
      ++others;
    }
  };
  const sys::FileInfo now = look_at(job.resolver.source(folder.file), folder.file, sort).info;
  // Hiding it shows a change too, and take_set() knows what to do about it.
  if (others == 0 || now.error != 0 || now.inode != folder.seen.info.inode) return false;

  for (Source& file : selected) take_alone(job, task, file, Seal::Verdict::Succeeded);
  for (const Change& directory : directories) job.resolver.source(directory).remove_if_empty();
  take_own_companions(job, task, Seal::Verdict::Succeeded);
  task.moves().is_taken = true;
  sys::log("{} stays, with {} that the filters do not select", folder.file.path,
           sys::counted(others, "file"));
  return true;
}

/// Where the file is after a move that has failed. If another has taken its name meanwhile, it has
/// come back under a number.
const Change& whereabouts_of(const Task& task) {
  const Moves& moves = task.moves();
  if (moves.returned) return *moves.returned;
  return moves.hidden.empty() ? task.report.file : moves.hidden.front();
}

/// The next try goes by the stamp alone. So that has to have any mtime that was set meanwhile, and
/// no later write may have the same.
bool fix_stamp(JobContext& job, Task& task) {
  Source& source = task.sources.front();
  try {
    if (source.watch && source.seen.writer == sys::Writer::None) {
      const Place place = job.resolver.source(whereabouts_of(task));
      if (source.compare(place) != Source::Condition::Same) return false;
      task.handled->stamp = source.stamp();
    }
  } catch (const sys::Error& error) {
    sys::trace("{}", error.what());
  }
  if (!source.outlasts_its_step(job.files)) return false;
  // A companion that other files have too may change as it likes.
  for (const Source& it : task.sources) {
    if (!job.companions.is_own(it.companion)) continue;
    if (!it.outlasts_its_step(job.files)) return false;
    WallTime& from = task.handled->outdated_from;
    from = from == WallTime::max() ? it.written_at() + 1ns : std::max(from, it.written_at() + 1ns);
  }
  return true;
}

/// Where a companion is after a move that has failed: beside its file, and named to match.
Place place_of(JobContext& job, const Source& companion, const Change& file) {
  const uint32_t number = companion.companion;
  const std::optional<PrivateName> name = PrivateName::parse(file.name());
  if (!name)
    return job.resolver.source(job.companions.numbered(file, number, companion.file.name()));
  const Place home = job.resolver.source(companion.file);
  const std::string original = job.companions.as_in_template(home.name());
  const Place hidden = home.sibling(PrivateName::with(name->id, number, original).text());
  return hidden.exists() ? hidden : home;
}

/// Whether no other version of a companion of its own has come since the command.
bool has_same_companions(JobContext& job, const Task& task) {
  return std::ranges::all_of(task.sources, [&](const Source& it) {
    if (!job.companions.is_own(it.companion)) return true;
    const sys::FileInfo now = place_of(job, it, whereabouts_of(task)).stat();
    return sys::is_absent(now.error) ||
           Stamp::of(now, it.file.file_system).same_version(it.stamp());
  });
}

/// Returns whether the version that is there still lacks nothing but its move.
bool prove_handled(JobContext& job, Task& task) try {
  Handled& handled = *task.handled;
  handled.is_folder = task.report.file.type == FileType::Directory;
  if (!task.order.handled) handled.reported_mtime = task.order.file.stamp.mtime;
  if (task.sources.empty()) return true;
  if (!fix_stamp(job, task)) return false;

  Moves& moves = task.moves();
  // Where a file cannot even be renamed, its seal would stay for good, and a state does as well.
  const bool is_remembered = job.options.keeps_state() && moves.is_immovable;
  if (!handled.failure.empty() || !job.options.consumes_files() || is_remembered) return true;
  if (moves.returned) moves.was_handled = true;
  const Place at = job.resolver.source(whereabouts_of(task));
  const Place home = moves.returned ? at : job.resolver.source(task.report.file);
  const Seal seal = seal_of(home, task.sources.front(), &at);
  // A seal covers the companions that are older than itself. One may come while it is made.
  if (has_same_companions(job, task)) seal.make();
  handled.seal = seal.place.path;
  if (has_same_companions(job, task)) return true;
  seal.place.unlink();
  return false;
} catch (const sys::Error& error) {
  sys::trace("{}", error.what());
  return true;
}

}  // namespace

void take_away(JobContext& job, Task& task, Seal::Verdict verdict) {
  sys::ensure(task.handled != nullptr, "only a version that was handled is taken away");
  Report& report = task.report;
  Moves& moves = task.moves();
  if (report.whereabouts == Report::Whereabouts::Consumed) {
    std::erase_if(task.sources,
                  [&](const Source& it) { return !job.companions.is_own(it.companion); });
    return take_own_companions(job, task, verdict);
  }

  const bool deletes = job.actions.destination_for(verdict) == nullptr;
  std::vector<Source*> broken;
  if (!deletes || report.file.type != FileType::Directory || !delete_selected(job, task)) {
    take_set(job, task.sources, verdict, moves, [&](Source& companion) {
      const Standing standing = standing_of(job, task, companion);
      if (verdict == Seal::Verdict::Failed) return standing != Standing::Needed;
      if (standing == Standing::Broken && job.actions.failed) broken.push_back(&companion);
      return standing == Standing::Served && release(job, task, companion);
    });
  }
  if (moves.is_taken) {
    report.whereabouts = Report::Whereabouts::Taken;
    sys::trace("{} {}{}", deletes ? "deleted" : "moved", report.file.path,
               deletes ? "" : " to " + moves.moved_to);
    for (Source* marker : broken) take_alone(job, task, *marker, Seal::Verdict::Failed);
  } else if (moves.returned || !moves.hidden.empty()) {
    task.handled.reset();
    report.ending = Report::Changed{true, report.has_run && task.is_open()};
  } else {
    report.whereabouts = Report::Whereabouts::Consumed;
  }
}

void close_set(JobContext& job, Task& task) {
  for (Source& source : task.sources) {
    if (!job.companions.is_marker(source.companion)) continue;
    const Standing standing = standing_of(job, task, source);
    if (standing == Standing::Served) release(job, task, source);
    if (standing == Standing::Broken && job.actions.failed)
      take_alone(job, task, source, Seal::Verdict::Failed);
  }
}

void leave_proof(JobContext& job, Task& task) {
  Report& report = task.report;
  // An earlier try may have left a seal, and another dirwatch one for a later version.
  std::set<std::string> seals;
  if (task.order.handled) seals.insert(task.order.handled->seal);
  if (task.handled) seals.insert(task.handled->seal);

  auto* trouble = std::get_if<Report::Troubled>(&report.ending);
  if (trouble != nullptr && report.moves && report.moves->is_taken) {
    // It has left its name for good, and what remains under a private one is cleared up later.
    sys::log("{} is not yet cleared away: {}", report.file.path, trouble->error);
    report.whereabouts = Report::Whereabouts::Taken;
    const std::string& failure = task.handled->failure;
    report.ending = failure.empty() ? Report::Ending(Report::Done{})
                                    : Report::Failed{Report::Failed::Cause::Refusal, failure};
  } else if (trouble != nullptr && task.handled && prove_handled(job, task)) {
    seals.erase(task.handled->seal);
    trouble->handled = std::move(task.handled);
  }

  // Recovery clears those that have served their purpose.
  if (report.as<Report::Unready>() || report.as<Report::Incomplete>()) return;
  for (const std::string& seal : seals) {
    if (!seal.empty()) task.moves().hidden.emplace_back(report.file).path = seal;
  }
}

}  // namespace dirwatch::deliver
