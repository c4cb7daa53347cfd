#include "deliver/work/disposal.h"

#include <algorithm>
#include <set>

#include "deliver/files/private_name.h"
#include "sys/ensure.h"
#include "sys/log.h"

namespace dirwatch::deliver {

using Standing = CompanionUsers::Standing;

/// The file is the first of `sources`. Once it has left its name, `follows` is asked whether each
/// of the others goes with it. If the file or a companion of its own is not the version that was
/// handled, all go back.
void Disposal::take_set(std::span<Source> sources, Seal::Verdict verdict, Moves& moves,
                        const std::function<bool(Source&)>& follows) const {
  HiddenSet set(resolver_, actions_.companions, moves, verdict);
  const Destination* to = actions_.destination_for(verdict);
  sys::ensure(to != nullptr || verdict == Seal::Verdict::Succeeded, "no failed file is deleted");
  try {
    if (!set.hide(sources.front())) return;
    for (Source& source : sources.subspan(1)) {
      if (follows(source)) set.hide(source);
    }
    if (!set.are_unchanged()) return set.give_up();
    if (to == nullptr) return set.discard();
    Mover(set, *to, resolver_.files().now(), resolver_, actions_.companions, moves)
        .send(cancelled_);
  } catch (const std::exception&) {
    set.undo();
    throw;
  }
}

void Disposal::take(Task& task, Seal::Verdict verdict) {
  sys::ensure(task.handled != nullptr, "only a version that was handled is taken away");
  Report& report = task.report;
  Moves& moves = task.moves();
  if (report.whereabouts == Report::Whereabouts::Consumed) {
    // Its own companions leave all the same. Otherwise the next file of that name would find an old
    // marker and start too soon.
    std::erase_if(task.sources,
                  [&](const Source& it) { return !actions_.companions.is_own(it.companion); });
    return take_singly(task.sources, verdict, moves);
  }

  const bool deletes = verdict == Seal::Verdict::Succeeded && !actions_.done;
  std::vector<Source*> broken;
  if (!deletes || report.file.type != FileType::Directory || !delete_selected(task)) {
    take_set(task.sources, verdict, moves, [&](Source& companion) {
      const Standing standing = standing_of(companion, task);
      if (verdict == Seal::Verdict::Failed) return standing != Standing::Needed;
      if (standing == Standing::Broken) broken.push_back(&companion);
      return standing == Standing::Served && publisher_.release(task, companion);
    });
  }
  if (moves.is_taken) {
    report.whereabouts = Report::Whereabouts::Taken;
    sys::trace("{} {}{}", deletes ? "deleted" : "moved", report.file.path,
               deletes ? "" : " to " + moves.moved_to);
    for (Source* marker : broken) set_marker_aside(*marker, task);
  } else if (moves.returned || !moves.hidden.empty()) {
    task.handled.reset();
    report.ending = Report::Changed{true, report.has_run && task.is_open()};
  } else {
    report.whereabouts = Report::Whereabouts::Consumed;
  }
}

void Disposal::close_set(Task& task) {
  for (Source& source : task.sources) {
    if (!actions_.companions.is_marker(source.companion)) continue;
    const Standing standing = standing_of(source, task);
    if (standing == Standing::Served) publisher_.release(task, source);
    if (standing == Standing::Broken) set_marker_aside(source, task);
  }
}

void Disposal::set_marker_aside(Source& marker, Task& task) const {
  if (actions_.failed) take_singly({&marker, 1}, Seal::Verdict::Failed, task.moves());
}

CompanionUsers::Standing Disposal::standing_of(const Source& companion, const Task& task) const {
  return actions_.companion_users.standing_of(companion, task.sources.front(),
                                              resolver_.source(task.report.file));
}

void Disposal::take_singly(std::span<Source> sources, Seal::Verdict verdict, Moves& moves) const {
  for (Source& source : sources) {
    Moves its;
    if (std::exchange(source.companion, 0) != 0) moves.companions.push_back(source.file.path);
    const auto note = [&] {
      moves.hidden.insert(moves.hidden.end(), its.hidden.begin(), its.hidden.end());
    };
    try {
      take_set({&source, 1}, verdict, its);
    } catch (const sys::Error&) {
      note();
      throw;
    }
    note();
  }
}

/// Only what was handled is deleted. If a folder holds anything else, its selected files go one by
/// one, and it stays. Returns false, having done nothing, if the folder can go whole.
bool Disposal::delete_selected(Task& task) {
  const Source& folder = task.sources.front();
  std::vector<Source> selected;
  std::vector<Change> directories;
  size_t others = 0;
  const auto sort = [&](const Place& place, const sys::Probe& probe) {
    Change file = folder.file;
    file.path = place.path;
    file.type = probe.info.type;
    if (file.type == FileType::Directory) {
      directories.push_back(std::move(file));
    } else if (actions_.selects(file, probe.info)) {
      selected.push_back({.file = std::move(file), .seen = probe, .is_guess = folder.is_guess});
    } else {
      ++others;
    }
  };
  const sys::FileInfo now = look_at(resolver_.source(folder.file), folder.file, sort).info;
  // Hiding it shows a change too, and take_set() knows what to do about it.
  if (others == 0 || now.error != 0 || now.inode != folder.seen.info.inode) return false;

  Moves& moves = task.moves();
  take_singly(selected, Seal::Verdict::Succeeded, moves);
  for (const Change& directory : directories) {
    const auto is_inside = [&](const Source& it) {
      return sys::is_within(it.file.path, directory.path);
    };
    if (std::ranges::any_of(selected, is_inside)) resolver_.source(directory).remove_if_empty();
  }
  for (Source& companion : std::span(task.sources).subspan(1)) {
    if (!actions_.companions.is_own(companion.companion)) continue;
    take_singly({&companion, 1}, Seal::Verdict::Succeeded, moves);
  }
  moves.is_taken = true;
  sys::log("{} stays, with {} that the filters do not select", folder.file.path,
           sys::counted(others, "file"));
  return true;
}

void Disposal::leave_proof(Task& task) {
  Report& report = task.report;
  auto* trouble = std::get_if<Report::Troubled>(&report.ending);
  if (trouble != nullptr && report.moves && report.moves->is_taken) {
    // It has left its name for good, and what remains under a private one is cleared up later.
    sys::log("{} is not yet cleared away: {}", report.file.path, trouble->error);
    report.whereabouts = Report::Whereabouts::Taken;
    const std::string& failure = task.handled->failure;
    report.ending = failure.empty() ? Report::Ending(Report::Done{})
                                    : Report::Failed{Report::Failed::Cause::Refusal, failure};
    trouble = nullptr;
  }
  // An earlier try may have left a seal, and another dirwatch one for a later version.
  std::set<std::string> seals;
  if (task.order.handled) seals.insert(task.order.handled->seal);
  if (task.handled) seals.insert(task.handled->seal);
  if (trouble != nullptr && task.handled) prove_handled(task, *trouble);

  // Recovery clears those that have served their purpose.
  if (report.as<Report::Unready>() || report.as<Report::Incomplete>()) return;
  if (trouble != nullptr && trouble->handled) seals.erase(trouble->handled->seal);
  for (const std::string& seal : seals) {
    if (!seal.empty()) task.moves().hidden.emplace_back(report.file).path = seal;
  }
}

/// Where the file is after a move that has failed. If another has taken its name meanwhile, it has
/// come back under a number.
const Change& Disposal::whereabouts_of(const Report& report) {
  if (!report.moves) return report.file;
  if (report.moves->returned) return *report.moves->returned;
  return report.moves->hidden.empty() ? report.file : report.moves->hidden.front();
}

/// The next try goes by the stamp alone. So that has to have any mtime that was set meanwhile, and
/// no later write may have the same.
bool Disposal::fix_stamp(Task& task) {
  if (task.sources.empty()) return true;
  Source& source = task.sources.front();
  try {
    if (source.watch && source.seen.writer == sys::Writer::None) {
      const Place place = resolver_.source(whereabouts_of(task.report));
      if (source.compare(place) != Source::Condition::Same) return false;
      task.handled->stamp = Stamp::of(source.seen.info, source.file.file_system);
    }
  } catch (const sys::Error& error) {
    sys::trace("{}", error.what());
  }
  if (!source.outlasts_its_step(resolver_.files())) return false;
  // A companion that other files have too may change as it likes.
  for (const Source& it : task.sources) {
    if (!actions_.companions.is_own(it.companion)) continue;
    if (!it.outlasts_its_step(resolver_.files())) return false;
    WallTime& from = task.handled->outdated_from;
    from = from == WallTime::max() ? it.written_at() + 1ns : std::max(from, it.written_at() + 1ns);
  }
  return true;
}

/// Where a companion is after a move that has failed: beside its file, and named to match.
Place Disposal::place_of(const Source& companion, const Report& report) const {
  const Change& file = whereabouts_of(report);
  const std::optional<PrivateName> name = PrivateName::parse(file.name());
  const Companions& companions = actions_.companions;
  Place home = resolver_.source(
      name ? companion.file
           : companions.numbered(file, companion.companion, companion.file.name()));
  if (!name) return home;
  const Place hidden = home.sibling(
      PrivateName::with(name->id, companion.companion, companions.as_in_template(home.name()))
          .text());
  return hidden.exists() ? hidden : home;
}

/// Whether no other version of a companion of its own has come since the command.
bool Disposal::has_same_companions(const Task& task) const {
  return std::ranges::all_of(task.sources, [&](const Source& it) {
    if (!actions_.companions.is_own(it.companion)) return true;
    const sys::FileInfo now = place_of(it, task.report).stat();
    const FileSystem& file_system = it.file.file_system;
    return sys::is_absent(now.error) ||
           Stamp::of(now, file_system).same_version(Stamp::of(it.seen.info, file_system));
  });
}

void Disposal::prove_handled(Task& task, Report::Troubled& trouble) {
  const Report& report = task.report;
  if (!fix_stamp(task)) return;
  Handled& handled = *task.handled;
  handled.is_folder = report.file.type == FileType::Directory;
  if (!task.order.handled) handled.reported_mtime = task.order.file.stamp.mtime;
  // Where a file cannot even be renamed, its seal would stay for good, and a state does as well.
  const bool is_remembered =
      actions_.options.keeps_state() && report.moves && report.moves->is_immovable;
  if (handled.failure.empty() && actions_.options.consumes_files() && !task.sources.empty() &&
      !is_remembered) {
    try {
      const bool is_back = report.moves && report.moves->returned;
      if (is_back) report.moves->was_handled = true;
      const Place at = resolver_.source(whereabouts_of(report));
      const Seal seal =
          seal_of(is_back ? at : resolver_.source(report.file), task.sources.front(), &at);
      // A seal covers the companions that are older than itself. One may come while it is made.
      if (has_same_companions(task)) seal.make();
      handled.seal = seal.place().path;
      if (!has_same_companions(task)) {
        seal.place().unlink();
        return;
      }
    } catch (const sys::Error& error) {
      sys::trace("{}", error.what());
    }
  }
  trouble.handled = std::move(task.handled);
}

}  // namespace dirwatch::deliver
