#include "deliver/work/check.h"

#include <algorithm>
#include <span>
#include <utility>

#include "deliver/files/links.h"
#include "deliver/files/route.h"
#include "model/finished.h"
#include "model/own_names.h"
#include "sys/log.h"

namespace dirwatch::deliver {
namespace {

using Span = Report::Unready::Span;
using Why = Report::Skipped::Why;

/// The kernel sends a close a moment before it drops the writer. For this long the job waits for
/// that, so that files keep their order.
constexpr Duration kClosing = 20ms;
/// Between two looks for something that no event tells of: a free claim, or a mount.
constexpr Duration kLookInterval = 1s;

/// Each step returns whether the task goes on.
class Check {
 public:
  Check(Task& task, const Actions& actions, Resolver& resolver, Claims& claims)
      : task_(task),
        order_(task.order),
        file_(task.report.file),
        sources_(task.sources),
        actions_(actions),
        options_(actions.options),
        files_(*actions.system.files),
        resolver_(resolver),
        claims_(claims),
        is_folder_(options_.sets.folders && file_.type == FileType::Directory) {}

  bool run(bool may_watch) {
    const std::optional<Place> place = locate(file_);
    if (file_.is_notice()) return place ? look_briefly(*place) : note_absence();
    if (!file_.is_added_file() && !is_folder_) {
      if (place && place->route && place->exists())
        return place->route->suspect().empty() || is_safe();
      return !place || place->stat().type != FileType::Symlink || skip("is a symlink now");
    }
    if (!place || (options_.sets.enabled() && sys::is_absent(place->stat().error))) {
      return note_absence();
    }
    needs_companions_ = order_.needs_companions && !was_handled(*place);
    return is_complete() && has_destinations() && claim(*place) && look(*place) && are_unused() &&
           are_finished() && is_steady() && are_reported() && are_guarded(may_watch) &&
           adopt(*place) && is_safe();
  }

 private:
  bool stop(Report::Ending ending) {
    task_.report.ending = std::move(ending);
    return false;
  }

  bool skip(std::string reason, Why why = Why::Unwanted) {
    return stop(Report::Skipped{why, std::move(reason)});
  }

  bool wait(Span span, std::string reason, Duration time) {
    return stop(Report::Unready{span, std::move(reason), time});
  }

  /// The watcher reports a finished companion beside its file. Other names have to be looked for.
  bool await(const Change& other, std::string reason, bool is_companion) {
    const bool is_in_view =
        other.directory() == file_.directory() || sys::is_within(other.path, file_.path);
    return stop(Report::Incomplete{std::move(reason),
                                   actions_.companions.as_in_template(other.path),
                                   is_companion && is_in_view && !file_.is_root});
  }

  /// Empty if the way to it is gone.
  std::optional<Place> locate(const Change& file) {
    try {
      return resolver_.source(file);
    } catch (const FileError& error) {
      if (error.code() == ELOOP) skip("is behind a symlink now");
      if (error.code() != ELOOP && !sys::is_absent(error.code())) throw;
      return std::nullopt;
    }
  }

  /// A batch that only hears of events hears of this one too, since its removal may follow.
  bool note_absence() {
    if (actions_.batch_command && !options_.takes_files() && !options_.sets.enabled()) return false;
    return skip("is gone", Why::Absent);
  }

  /// Whether a companion or blocker is there. If so, `other` gets the spelling that it has.
  bool find(Change& other) {
    const std::optional<Place> wanted = locate(other);
    if (!wanted) return false;
    const Place place = actions_.spellings.find(*wanted, std::max(file_.time, other.time));
    const int error = place.stat().error;
    // No file can have a name that is too long.
    if (sys::is_absent(error) || error == ENAMETOOLONG) return false;
    checked(-error, "cannot look at {}", place.path);
    other.path = sys::join(other.directory(), place.name());
    return true;
  }

  /// For ATTRIB and MODIFY the file need not be finished, and nothing is done to it.
  bool look_briefly(const Place& place) {
    const sys::FileInfo info = place.stat(file_.follow());
    if (sys::is_absent(info.error)) return note_absence();
    checked(-info.error, "cannot look at {}", file_.path);
    if (info.type != file_.type) return skip("is no longer the same kind of file");
    return info.type == FileType::Directory || is_safe();
  }

  /// A version that lacks only its move has had its companions. The next one needs its own.
  bool was_handled(const Place& place) const {
    return order_.handled && options_.sets.enabled() &&
           order_.handled->stamp.same_version(
               Stamp::of(look_at(place, file_).info, file_.file_system));
  }

  bool is_complete() {
    for (Companions::Companion& blocker : actions_.companions.without(file_)) {
      if (find(blocker.file)) {
        return await(blocker.file, "is held back by " + blocker.file.path, false);
      }
    }
    for (Companions::Companion companion : order_.companions) {
      if (find(companion.file)) {
        companions_.push_back(std::move(companion));
      } else if (needs_companions_) {
        return await(companion.file, "waits for " + companion.file.path, true);
      }
    }
    return true;
  }

  /// No command runs for a file that is known to have nowhere to go.
  bool has_destinations() {
    if (options_.dry_run) return true;
    for (const Destination* to : actions_.destinations()) {
      try {
        const bool is_unlikely = to == actions_.targets().failed;
        const std::string name = is_unlikely ? "any" : to->relative_name(file_, files_.now());
        // The way there is walked only where it may be barred.
        if (!actions_.mounts.empty() || (!is_unlikely && resolver_.inputs().meets_destination)) {
          resolver_.check_destination(to->path, name);
        }
      } catch (const MountGone& gone) {
        return wait(Span::Long, sys::formatted("waits, since {}", gone.what()), kLookInterval);
      } catch (const FileError& error) {
        sys::trace("{}", error.what());  // That may pass before the file gets there.
      }
    }
    return true;
  }

  /// Where there are no locks, or no file can be made, a dirwatch that is alone does no harm.
  bool claim(const Place& place) {
    if (!options_.takes_files() || options_.dry_run) return true;
    Claims::Holder holder = Claims::Holder::Us;
    try {
      holder = claims_.take(place, file_.file_system.share);
    } catch (const FileError& error) {
      if (sys::is_absent(error.code())) return note_absence();
      if (options_.shared || !Claims::is_lasting(error.code())) throw;
    }
    if (holder == Claims::Holder::Orphan) {
      return wait(Span::Finite, "is still in use after a dirwatch that has died",
                  kLookInterval / 4);
    }
    if (holder == Claims::Holder::Us) return true;
    // A dirwatch that has just been killed takes a moment to let go, so a single scan looks again.
    const char* reason = "is in another dirwatch's hands";
    return options_.scan_only ? wait(Span::Moment, reason, kFirstLook)
                              : wait(Span::Long, reason, kLookInterval);
  }

  sys::Probe look_after_close(const Place& place, const Change& file) {
    sys::Probe probe = look_at(place, file);
    const WallTime until = file.time + kClosing + (options_.keeps_state() ? kStampTick : 0s);
    while (probe.writer == sys::Writer::Present && !is_folder_ && !order_.seen.known() &&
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
      return skip("is no longer a file");
    }
    stamp_ = Stamp::of(info, file_.file_system);
    if (const std::optional<Settled>& settled = order_.settled;
        settled && settled->stamp.same_version(stamp_) &&
        (file_.kind == EventKind::Existing || settled->ctime.value_or(info.ctime) == info.ctime)) {
      return skip("is as it was at its last run", Why::Settled);
    }
    if (order_.finished.known() && !is_retried()) {
      file_.stamp = stamp_;
      return wait(Span::Moment, "has changed since its last run", 1ms);
    }
    if (is_folder_ && !holds_selected_file(place)) return skip("has no selected file");

    sources_.push_back({.file = file_, .seen = probe});
    // Asking for a lease opens the file, which can blur the count of its opens. So one that has
    // been refused is not asked for again.
    if (!is_folder_ && probe.writer == sys::Writer::Unknown) sources_.back().file.may_probe = false;
    for (const Companions::Companion& companion : companions_) {
      const sys::Probe its = look_after_close(resolver_.source(companion.file), companion.file);
      if (its.info.error != 0) return wait(Span::Moment, "has lost a companion", kFirstLook);
      sources_.push_back({.file = companion.file, .seen = its, .companion = companion.number});
      if (its.info.type != FileType::File || options_.follows_links)
        linked_.emplace_back(companion.file).type = its.info.type;
    }
    return true;
  }

  bool is_retried() const { return order_.finished.same_version(stamp_); }

  bool holds_selected_file(const Place& directory) const {
    const Filter& filter = *options_.sets.filter;
    return std::ranges::any_of(directory.children(), [&](const Place& child) {
      const std::string_view below = std::string_view(child.path).substr(file_.below_at - 1);
      if (is_partial_name(sys::base_name(below))) return false;
      if (child.stat().type != FileType::Directory) {
        return filter.selects(below) && !actions_.companions.fit(sys::base_name(below));
      }
      return filter.allows_directory(below) && holds_selected_file(child);
    });
  }

  /// A companion vouches for one version of its file. The next one needs it to be written again.
  /// If only its mtime differs from what was reported, the watcher has yet to say whether it was.
  bool are_unused() {
    for (size_t i = 0; i < companions_.size(); ++i) {
      const Change& companion = companions_[i].file;
      const Stamp stamp = Stamp::of(sources_[i + 1].seen.info, companion.file_system);
      const CompanionUse use{actions_.companions.as_in_template(companion.path), file_.path,
                             digest_of(stamp), digest_of(stamp_)};
      const std::optional<CompanionUse>& earlier = companions_[i].use;
      const uint64_t reported =
          companion.stamp.same_but_for_mtime(stamp) ? digest_of(companion.stamp) : use.version;
      if (needs_companions_ && earlier && !is_vouched_for(stamp_, earlier->file_version) &&
          (earlier->version == use.version || earlier->version == reported)) {
        return await(companion, sys::formatted("waits for {} to be written again", use.companion),
                     true);
      }
      task_.uses.push_back(use);
    }
    return true;
  }

  bool are_finished() {
    std::vector<sys::FileInfo> infos;
    infos.reserve(sources_.size());
    for (const Source& source : sources_) infos.push_back(source.seen.info);
    task_.report.seen = combined_stamp(infos);
    if (order_.seen.same_version(task_.report.seen)) quiet_ = order_.quiet;

    for (Source& source : sources_) {
      const Verdict verdict = verdict_on(source);
      source.is_guess = verdict.is_guess;
      if (verdict.finished()) continue;
      std::string reason(verdict.reason);
      if (source.companion != 0) {
        reason = sys::formatted("waits for {}, which {}", source.file.path, reason);
      }
      return wait(verdict.state == Verdict::State::Held ? Span::Long : Span::Moment,
                  std::move(reason), verdict.wait);
    }
    // A checksum that is sent first is for the whole upload, which may only have stalled.
    const Source& file = sources_.front();
    for (size_t i = 0; file.is_guess && i < task_.uses.size(); ++i) {
      if (sources_[i + 1].seen.info.ctime > file.seen.info.ctime) continue;
      task_.uses[i].file_version = open_ended_digest_of(stamp_);
    }
    return is_folder_ || is_selected();
  }

  /// The watcher has selected the version that it reported, and this may be a later one.
  bool is_selected() {
    const StatFilter& filter = options_.stat_filter;
    if (filter.is_too_small(stamp_)) return skip("is below --min-size");
    if (!file_.stamp.known() || file_.stamp.same_version(stamp_)) return true;
    const Duration youth = filter.youth(sources_.front().seen.info.ctime, files_.now());
    return youth == 0s || wait(Span::Long, std::string(kYoungerThanMinAge), youth);
  }

  /// The watcher has vouched only for the version that it reported, and never for a whole folder.
  /// With --with, it has also assumed that a companion would be written after the file.
  Verdict verdict_on(const Source& source) const {
    const Change& file = source.file;
    const sys::FileInfo& info = source.seen.info;
    const FileSystem& file_system = file.file_system;
    if (is_retried() && source.seen.writer != sys::Writer::Present) {
      return {.is_guess = file_.is_guess && source.seen.writer != sys::Writer::None};
    }
    const bool is_folder = info.type == FileType::Directory;
    const bool is_reported = !is_folder && file.type == info.type &&
                             file.stamp.same_version(Stamp::of(info, file_system));
    const bool trusts_ctime = !file_system.is_remote || options_.scan_only;
    const Duration age = files_.now() - info.ctime;

    Evidence evidence =
        Evidence::of(source.seen, is_folder ? Change{.file_system = file_system} : file,
                     std::max(quiet_, trusts_ctime ? age : 0s));
    if (!options_.settle && (is_reported || !file.stamp.known()) && !is_folder) evidence.age = age;
    evidence.is_folder = is_folder;
    evidence.has_marker = std::ranges::any_of(sources_, [&](const Source& it) {
      return it.companion != 0 && it.seen.info.ctime >= sources_.front().seen.info.ctime;
    });

    // Within one step of the clock, a folder can change and keep its stamp.
    const Duration step = options_.scan_only ? 0s : file_system.mtime_step();
    FinishPolicy policy{.settle = options_.settle,
                        .takes_files = options_.takes_files(),
                        .folder_settle = std::max(options_.sets.settle, step)};
    const bool lacks_marker = sources_.size() > 1 && !evidence.has_marker;
    const bool was_watched =
        is_folder ? !file_system.is_remote && !options_.scan_only : is_reported;
    const bool has_waited =
        options_.settle ? is_reported || source.companion == 0 : was_watched && !lacks_marker;
    if (has_waited) policy.settle = 0s;
    return judge(evidence, policy);
  }

  /// A version that the watcher has not reported may have its event on the way, which would run it
  /// a second time. So it waits until that has had time to come, and no write can share its stamp.
  bool is_steady() {
    if (is_folder_) return true;
    const Duration step = file_.file_system.mtime_step();
    const WallTime ctime = sources_.front().seen.info.ctime;
    if (is_retried()) {
      // The watcher may yet report its return from --move-failed.
      task_.report.ahead = ctime;
      return true;
    }
    if (file_.stamp.same_version(stamp_)) {
      // What was taken as finished on a guess may still get its close. A file that the safety net
      // has given back is likely to, and its rename has just set the ctime.
      if (!sources_.front().is_guess) return true;
      if (ctime + step < files_.now() || quiet_ >= step) {
        task_.report.ahead = ctime;
        return true;
      }
      return !options_.takes_files() || file_.file_system.is_remote ||
             wait(Span::Moment, "has only just changed", step - quiet_);
    }
    const Duration needed = stamp_.modified_within(step, files_.now()) ? step
                            : options_.scan_only                       ? 0s
                                                                       : kFirstLook;
    task_.report.ahead = ctime;
    return quiet_ >= needed || wait(Span::Moment, "has only just changed", needed - quiet_);
  }

  /// A companion may have been closed since this job was ordered. The event for that would pass for
  /// a later writing, and free it for the file's next version. So the file waits for a new order,
  /// which the event loop gives only when no such event is on its way.
  bool are_reported() {
    if (options_.scan_only || order_.seen.same_version(task_.report.seen)) return true;
    for (const Source& source : std::span(sources_).subspan(1)) {
      const Change& companion = source.file;
      const sys::FileInfo& info = source.seen.info;
      if (info.ctime + companion.file_system.mtime_step() < file_.time ||
          companion.stamp.same_version(Stamp::of(info, companion.file_system))) {
        continue;
      }
      return wait(Span::Moment, "waits for " + companion.path + ", which has only just come", 1ms);
    }
    return true;
  }

  bool are_guarded(bool may_watch) {
    std::erase_if(sources_, [&](const Source& it) {
      return it.companion != 0 && actions_.companions.bond(it.companion) == Companions::Bond::Fixed;
    });
    if ((!options_.takes_files() && !actions_.output) || options_.dry_run) return true;
    for (Source& source : sources_) {
      const std::optional<Duration> needed = source.guard(resolver_.source(source.file), may_watch);
      if (needed && *needed <= quiet_) continue;
      return wait(Span::Moment, "has only just been written", needed.value_or(1ms));
    }
    return true;
  }

  /// Takes the version that it has found as the one to work on, and sees what is left to do for it.
  bool adopt(const Place& place) {
    Source& source = sources_.front();
    if (!file_.stamp.same_version(stamp_)) file_.hash.reset();
    file_.stamp = stamp_;
    file_.type = source.file.type = source.seen.info.type;
    file_.access = source.seen.info.access();

    if (order_.handled && order_.handled->stamp.same_version(stamp_)) {
      task_.handled = std::make_unique<Handled>(*order_.handled);
    }
    if (!options_.consumes_files() || (task_.handled && !task_.handled->seal.empty())) return true;
    // The state knows that a file lacks only its move, but not of the seal that has to go with it.
    const Seal seal = seal_of(place, source);
    const std::optional<WallTime> sealed = seal.made_at();
    if (sealed && !task_.handled && is_covered(source.seen.info, *sealed)) {
      task_.handled = std::make_unique<Handled>(Handled{.stamp = stamp_});
    }
    if (sealed && task_.handled) task_.handled->seal = seal.place().path;
    return true;
  }

  /// Whether a seal of this time is for the bytes that the file has now. A write in the same step
  /// of the clock leaves the stamp as it is. So can `cp -p`, but a close and a later ctime show
  /// that.
  bool is_covered(const sys::FileInfo& info, WallTime sealed) const {
    const Duration step = std::max<Duration>(file_.file_system.mtime_step() - kStampTick, 1ns);
    return (sealed < info.mtime || sealed >= info.mtime + step) &&
           (file_.kind != EventKind::CloseWrite || info.ctime <= sealed);
  }

  /// A copy of a link is a link, so without a command or --follow only a PATH that is one is
  /// followed.
  bool is_safe() {
    const auto is_unsafe = [&](const Change& file) {
      const bool may_be_behind_link = file.is_root || options_.follows_links;
      const bool is_followed =
          actions_.command || actions_.batch_command || (actions_.output && may_be_behind_link);
      if (!is_followed || (file.type == FileType::File && !may_be_behind_link)) return false;
      const std::string link = options_.follows_links && !file.is_root
                                   ? find_unsafe_link(resolver_.source(file))
                                   : find_unsafe_link(files_, file);
      if (link.empty()) return false;
      stop(Report::Failed{
          Report::Failed::Cause::Refusal,
          sys::formatted("{} is a symlink that another user may have made, to something that is "
                         "outside the PATH and not open to everyone",
                         sys::base_name(link) == file_.name() ? "it" : link)});
      return true;
    };
    return task_.handled || (!is_unsafe(file_) && std::ranges::none_of(linked_, is_unsafe));
  }

  Task& task_;
  const Order& order_;
  Change& file_;
  std::vector<Source>& sources_;
  const Actions& actions_;
  const DeliveryOptions& options_;
  FileOps& files_;
  Resolver& resolver_;
  Claims& claims_;
  const bool is_folder_;
  bool needs_companions_ = true;
  std::vector<Companions::Companion> companions_;  ///< Those that are there.
  std::vector<Change> linked_;                     ///< Those of them that may be links.
  Stamp stamp_;                                    ///< Of the file, as it is found.
  Duration quiet_{};  ///< How long the file and its companions are known to have been as they are.
};

}  // namespace

void check(Task& task, const Actions& actions, Resolver& resolver, Claims& claims, bool may_watch) {
  if (kRemoved.has(task.order.file.kind)) return;
  Check(task, actions, resolver, claims).run(may_watch);
}

}  // namespace dirwatch::deliver
