#include "deliver/check.h"

#include <algorithm>
#include <utility>

#include "model/finished.h"
#include "model/own_names.h"

namespace dirwatch::deliver {
namespace {

using Result = Task::Result;

/// The kernel sends a close a moment before it drops the writer. For this long the job waits for
/// that, so that files keep their order.
constexpr Duration kClosing = 20ms;
constexpr Duration kClaimInterval = 1s;

class Check {
 public:
  Check(Task& task, const Actions& actions, Resolver& resolver)
      : task_(task),
        file_(task.change),
        actions_(actions),
        options_(actions.options),
        files_(*actions.system.files),
        resolver_(resolver),
        is_folder_(options_.sets.folders && file_.type == FileType::Directory) {}

  Checked run(bool may_watch) && {
    const std::optional<Place> place = locate(file_);
    if (!file_.is_added_file() && !is_folder_) {
      if (place && place->stat().type == FileType::Symlink) stop(Result::Gone, "is a symlink now");
    } else if (!place || (options_.sets.enabled() && sys::is_absent(place->stat().error))) {
      note_absence();
    } else if (is_complete() && claim(*place) && look(*place) && are_finished() &&
               are_guarded(may_watch)) {
      adopt();
      return std::move(checked_);
    }
    return {};
  }

 private:
  bool stop(Result result, std::string reason, Duration wait = {}) {
    task_.result = result;
    task_.reason = std::move(reason);
    task_.wait = wait;
    return false;
  }

  /// Empty if the way to it is gone.
  std::optional<Place> locate(const Change& file) {
    try {
      return resolver_.source(file);
    } catch (const FileError& error) {
      if (error.code() == ELOOP) stop(Result::Gone, "is behind a symlink now");
      if (error.code() != ELOOP && !sys::is_absent(error.code())) throw;
      return std::nullopt;
    }
  }

  /// A batch that only hears of events hears of this one too, since its removal may follow.
  bool note_absence() {
    if (actions_.batch_command && !options_.takes_files() && !options_.sets.enabled()) return false;
    task_.is_absent = true;
    return stop(Result::Gone, "is gone");
  }

  bool is_complete() {
    const auto exists = [&](const Change& file) {
      const std::optional<Place> place = locate(file);
      const int error = place ? place->stat().error : ENOENT;
      if (!sys::is_absent(error)) checked(-error, "cannot look at {}", file.path);
      return error == 0;
    };
    const auto await = [&](const Change& file, std::string_view how) {
      task_.awaited = file.path;
      return stop(Result::Incomplete, sys::formatted("{} {}", how, file.path));
    };
    for (const Companions::Companion& blocker : actions_.companions.without(file_)) {
      if (exists(blocker.file)) return await(blocker.file, "is held back by");
    }
    for (const Companions::Companion& companion : task_.companions) {
      if (!exists(companion.file)) return await(companion.file, "waits for");
    }
    return true;
  }

  bool claim(const Place& place) {
    if (!options_.shared || options_.dry_run) return true;
    checked_.claim = Claim::take(place);
    return checked_.claim || stop(Result::Held, "is in another dirwatch's hands", kClaimInterval);
  }

  sys::Probe look_after_close(const Place& place, const Change& file) {
    sys::Probe probe = look_at(place, file);
    const WallTime until = file.time + kClosing + (options_.keeps_state() ? kStampTick : 0s);
    while (probe.writer == sys::Writer::Present && !is_folder_ && !task_.seen.known() &&
           files_.now() < until && files_.now() >= file.time) {
      files_.pause(1ms);
      probe = look_at(place, file);
    }
    if (!sys::is_absent(probe.info.error))
      checked(-probe.info.error, "cannot look at {}", file.path);
    return probe;
  }

  bool look(const Place& place) {
    const sys::Probe probe = look_after_close(place, file_);
    const sys::FileInfo& info = probe.info;
    if (info.error != 0) return note_absence();
    if (info.type == FileType::Other || (info.type == FileType::Directory) != is_folder_) {
      return stop(Result::Gone, "is no longer a file");
    }
    const Stamp stamp = Stamp::of(info, file_.file_system);
    task_.is_unchanged = task_.ignored && task_.ignored->same_version(stamp);
    if (task_.is_unchanged) return stop(Result::Gone, "is as it was at its last run");
    if (is_folder_ && !holds_selected_file(place))
      return stop(Result::Gone, "has no selected file");
    checked_.sources.push_back({.file = file_, .seen = probe});
    for (const Companions::Companion& companion : task_.companions) {
      const sys::Probe its = look_after_close(resolver_.source(companion.file), companion.file);
      if (its.info.error != 0) return stop(Result::Unfinished, "has lost a companion", kFirstLook);
      checked_.sources.push_back(
          {.file = companion.file, .seen = its, .companion = companion.number});
    }
    return true;
  }

  bool holds_selected_file(const Place& directory) const {
    const Filter& filter = *options_.sets.filter;
    return std::ranges::any_of(directory.children(), [&](const Place& child) {
      const std::string_view below = std::string_view(child.path).substr(file_.below_at - 1);
      if (is_partial_name(child.name())) return false;
      if (child.stat().type != FileType::Directory) {
        return filter.selects(below) && !actions_.companions.fit(child.name());
      }
      return filter.allows_directory(below) && holds_selected_file(child);
    });
  }

  bool are_finished() {
    std::vector<sys::FileInfo> infos;
    infos.reserve(checked_.sources.size());
    for (const Source& source : checked_.sources) infos.push_back(source.seen.info);
    const Stamp stamp = combined_stamp(infos);
    if (!std::exchange(task_.seen, stamp).same_version(stamp)) task_.quiet = {};

    for (Source& source : checked_.sources) {
      const Verdict verdict = verdict_on(source);
      source.is_guess = verdict.is_guess;
      if (verdict.finished()) continue;
      std::string reason(verdict.reason);
      if (source.companion != 0)
        reason = sys::formatted("waits for {}, which {}", source.file.path, reason);
      return stop(verdict.state == Verdict::State::Held ? Result::Held : Result::Unfinished,
                  std::move(reason), verdict.wait);
    }
    const uint64_t size = checked_.sources.front().seen.info.size;
    return is_folder_ || size >= options_.min_size || stop(Result::Gone, "is below --min-size");
  }

  /// The watcher has vouched only for the version that it reported, and never for a whole folder.
  /// With --with, it has also assumed that a companion would be written after the file.
  Verdict verdict_on(const Source& source) const {
    const Change& file = source.file;
    const sys::FileInfo& info = source.seen.info;
    const FileSystem& file_system = file.file_system;
    const bool is_folder = info.type == FileType::Directory;
    const bool is_reported = !is_folder && file.type == info.type &&
                             file.stamp.same_version(Stamp::of(info, file_system));
    const bool trusts_ctime = !file_system.is_remote || options_.scan_only;
    const Duration age = files_.now() - info.ctime;

    Evidence evidence =
        Evidence::of(source.seen, is_folder ? Change{.file_system = file_system} : file,
                     std::max(task_.quiet, trusts_ctime ? age : 0s));
    if (!options_.settle && (is_reported || !file.stamp.known()) && !is_folder) evidence.age = age;
    evidence.is_folder = is_folder;
    evidence.has_marker = std::ranges::any_of(checked_.sources, [&](const Source& it) {
      return it.companion != 0 && it.seen.info.ctime >= checked_.sources.front().seen.info.ctime;
    });

    // Within one step of the clock, a folder can change and keep its stamp.
    const Duration step = options_.scan_only ? 0s : file_system.mtime_step();
    FinishPolicy policy{.settle = options_.settle,
                        .takes_files = options_.takes_files(),
                        .folder_settle = std::max(options_.sets.settle, step)};
    const bool lacks_marker = checked_.sources.size() > 1 && !evidence.has_marker;
    const bool was_watched =
        is_folder ? !file_system.is_remote && !options_.scan_only : is_reported;
    const bool has_waited =
        options_.settle ? is_reported || source.companion == 0 : was_watched && !lacks_marker;
    if (has_waited) policy.settle = 0s;
    return judge(evidence, policy);
  }

  bool are_guarded(bool may_watch) {
    std::erase_if(checked_.sources, [&](const Source& source) {
      const auto stays = [&](const auto& it) { return it.number == source.companion && !it.moves; };
      return std::ranges::any_of(task_.companions, stays);
    });
    if ((!options_.takes_files() && !actions_.output) || options_.dry_run) return true;
    for (Source& source : checked_.sources) {
      const std::optional<Duration> needed = source.guard(resolver_.source(source.file), may_watch);
      if (needed && *needed <= task_.quiet) continue;
      return stop(Result::Unfinished, "has only just been written", needed.value_or(1ms));
    }
    return true;
  }

  void adopt() {
    Source& source = checked_.sources.front();
    const Stamp stamp = Stamp::of(source.seen.info, file_.file_system);
    if (!file_.stamp.same_version(stamp)) {
      file_.hash.reset();
      task_.is_ahead = true;
      task_.is_fresh = file_.stamp.known() &&
                       stamp.modified_within(file_.file_system.mtime_step(), files_.now());
    }
    file_.stamp = stamp;
    file_.type = source.file.type = source.seen.info.type;
    file_.access = source.seen.info.access();
  }

  Task& task_;
  Change& file_;
  const Actions& actions_;
  const DeliveryOptions& options_;
  FileOps& files_;
  Resolver& resolver_;
  const bool is_folder_;
  Checked checked_;
};

}  // namespace

Checked check(Task& task, const Actions& actions, Resolver& resolver, bool may_watch) {
  if (kRemoved.has(task.change.kind)) return {};
  return Check(task, actions, resolver).run(may_watch);
}

}  // namespace dirwatch::deliver
