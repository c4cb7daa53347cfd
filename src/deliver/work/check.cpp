#include <array>

#include "deliver/files/links.h"
#include "deliver/files/route.h"
#include "deliver/work/task.h"
#include "model/finished.h"
#include "model/own_names.h"
#include "sys/log.h"

namespace dirwatch::deliver {
namespace {

using Unready = Report::Unready;
using Span = Unready::Span;
using Why = Report::Skipped::Why;

/// The kernel sends a close a moment before it drops the writer. For this long the job waits for
/// that, so that files keep their order.
constexpr Duration kClosing = 20ms;
/// Between two looks for something that no event tells of: a free claim, or a mount.
constexpr Duration kLookInterval = 1s;

/// The look at one file before its work. It is a series of steps, of which each may end the task.
class Check {
 public:
  Check(JobContext& job, Task& task, Claims& claims, bool may_watch)
      : job_(job), task_(task), claims_(claims), may_watch_(may_watch) {}

  Report::Ending run() {
    const Report::Ending ending = take_steps().value_or(Report::Open{});
    const bool goes_on = std::holds_alternative<Report::Open>(ending);
    return goes_on && has_met_symlink_ ? skip("is behind a symlink now") : ending;
  }

 private:
  Stop take_steps() {
    const std::optional<Place> place = locate(file_);
    if (!place) return file_.is_notice() || is_unit() ? note_absence() : Stop();
    place_ = *place;
    if (file_.is_notice()) return look_at_notice();
    if (!is_unit()) return look_at_directory();
    if (options_.sets.enabled() && sys::is_absent(place_.stat().error)) return note_absence();

    constexpr std::array kSteps = {
        &Check::find_companions,    // Is its set complete?
        &Check::find_destinations,  // Has it somewhere to go?
        &Check::claim,              // Is it ours?
        &Check::look,               // Is it there, and in need of a run?
        &Check::note_uses,          // Are its companions for this version?
        &Check::await_readiness,    // Is it finished?
        &Check::guard,              // Will a later write show?
        &Check::adopt,              // What is left to do for it?
        &Check::refuse_links,       // Is it safe to hand over?
    };
    for (const auto step : kSteps) {
      if (Stop stop = (this->*step)()) return stop;
    }
    return {};
  }

  bool is_unit() const { return file_.is_added_file() || is_folder_; }

  static Report::Ending skip(std::string reason, Why why = Why::Unwanted) {
    return Report::Skipped{why, std::move(reason)};
  }

  /// The watcher reports a finished companion beside its file. Other names have to be looked for.
  Report::Ending await(const Change& other, std::string reason, bool is_companion) const {
    const bool is_in_view =
        other.directory() == file_.directory() || sys::is_within(other.path, file_.path);
    return Report::Incomplete{std::move(reason), job_.companions.as_in_template(other.path),
                              is_companion && is_in_view && !file_.is_root};
  }

  /// Empty if the way to it is gone.
  std::optional<Place> locate(const Change& file) try {
    return job_.resolver.source(file);
  } catch (const FileError& error) {
    if (error.code == ELOOP) has_met_symlink_ = true;
    if (!is_dead_end(error.code)) throw;
    return std::nullopt;
  }

  /// A batch that only hears of events hears of this one too, since its removal may follow.
  Report::Ending note_absence() const {
    if (job_.actions.batch_command && !options_.takes_files() && !options_.sets.enabled()) {
      return Report::Open{};
    }
    return skip("is gone", Why::Absent);
  }

  /// Whether a companion or blocker is there. If so, `other` gets the spelling that it has.
  bool find(Change& other) {
    const std::optional<Place> wanted = locate(other);
    if (!wanted) return false;
    const Place place = job_.actions.find_spelling(*wanted, std::max(file_.time, other.time));
    const sys::FileInfo info = place.stat();
    // No file can have a name that is too long.
    if (info.error == ENAMETOOLONG || !is_there(info, place.path)) return false;
    other.path = sys::join(other.directory(), place.name());
    return true;
  }

  /// For ATTRIB and MODIFY the file need not be finished, and nothing is done to it.
  Stop look_at_notice() {
    const sys::FileInfo info = place_.stat(file_.follow());
    if (!is_there(info, file_.path)) return note_absence();
    if (info.type != file_.type) return skip("is no longer the same kind of file");
    return info.type == FileType::Directory ? Stop() : refuse_links();
  }

  /// With --dirs, a command gets the path of a directory, which must not have become a link.
  Stop look_at_directory() {
    if (place_.route && place_.exists())
      return place_.route->suspect().empty() ? Stop() : refuse_links();
    return place_.stat().type == FileType::Symlink ? skip("is a symlink now") : Stop();
  }

  /// A version that lacks only its move has had its companions. The next one needs its own.
  bool was_handled() const {
    return order_.handled && options_.sets.enabled() &&
           order_.handled->stamp.same_version(
               Stamp::of(look_at(place_, file_).info, file_.file_system));
  }

  Stop find_companions() {
    needs_companions_ = order_.needs_companions && !was_handled();
    for (Companions::Companion& blocker : job_.companions.without(file_)) {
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
    return {};
  }

  /// No command runs for a file that is known to have nowhere to go.
  Stop find_destinations() {
    if (options_.dry_run) return {};
    for (const Destination* to : job_.actions.destinations()) {
      try {
        const bool is_unlikely = to == job_.actions.destination_for(Seal::Verdict::Failed);
        const std::string name(is_unlikely ? "any"
                                           : to->wanted_for(file_, job_.files.now()).below());
        // The way there is walked only where it may be barred.
        if (!job_.actions.mounts.empty() ||
            (!is_unlikely && job_.resolver.inputs().meets_destination)) {
          job_.resolver.check_destination(to->path, name);
        }
      } catch (const MountGone& gone) {
        return Unready{Span::Long, sys::formatted("waits, since {}", gone.what()), kLookInterval};
      } catch (const FileError& error) {
        sys::trace("{}", error.what());  // That may pass before the file gets there.
      }
    }
    return {};
  }

  Stop claim() try {
    if (!options_.takes_files() || options_.dry_run) return {};
    const Claims::Holder holder = claims_.take(place_, file_.file_system.share);
    if (holder == Claims::Holder::Orphan) {
      return Unready{Span::Finite, "is still in use by the command of a dirwatch that has died",
                     kLookInterval / 4};
    }
    if (holder == Claims::Holder::Us) return {};
    // A dirwatch that has just been killed takes a moment to let go, so a single scan looks again.
    const char* reason = "is in another dirwatch's hands";
    return options_.scan_only ? Unready{Span::Moment, reason, kFirstLook}
                              : Unready{Span::Long, reason, kLookInterval};
  } catch (const FileError& error) {
    if (!sys::is_absent(error.code)) throw;
    return note_absence();
  }

  sys::Probe look_after_close(const Place& place, const Change& file) {
    sys::Probe probe = look_at(place, file);
    const WallTime until = file.time + kClosing + (options_.keeps_state() ? kStampTick : 0s);
    while (probe.writer == sys::Writer::Present && !is_folder_ && !order_.seen.known() &&
           job_.files.now() < until && job_.files.now() >= file.time) {
      job_.files.pause(1ms);
      probe = look_at(place, file);
    }
    return probe;
  }

  Stop look() {
    const sys::Probe probe = look_after_close(place_, file_);
    const sys::FileInfo& info = probe.info;
    if (!is_there(info, file_.path)) return note_absence();
    if (info.type == FileType::Other || (info.type == FileType::Directory) != is_folder_) {
      return skip("is no longer a file");
    }
    stamp_ = Stamp::of(info, file_.file_system);
    if (const std::optional<Settled>& settled = order_.settled;
        settled && settled->stamp.same_version(stamp_) &&
        (file_.kind == EventKind::Existing || settled->ctime.value_or(info.ctime) == info.ctime)) {
      return skip("is as it was at its last run", Why::Settled);
    }
    if (order_.finished.known() && !order_.finished.same_version(stamp_)) {
      file_.stamp = stamp_;
      return Unready{Span::Moment, "has changed since its last run", 1ms};
    }
    if (is_folder_ && !holds_selected_file(place_)) return skip("has no selected file");

    sources_.push_back({.file = file_, .seen = probe});
    // Asking for a lease opens the file, which can blur the count of its opens. So one that has
    // been refused is not asked for again.
    if (!is_folder_ && probe.writer == sys::Writer::Unknown) sources_.back().file.may_probe = false;
    for (Companions::Companion& companion : companions_) {
      const sys::Probe its = look_after_close(job_.resolver.source(companion.file), companion.file);
      if (!is_there(its.info, companion.file.path))
        return Unready{Span::Moment, "has lost a companion", kFirstLook};
      sources_.push_back({.file = companion.file, .seen = its, .companion = companion.number});
      companion.file.type = its.info.type;
    }
    return {};
  }

  bool holds_selected_file(const Place& directory) const {
    const Filter& filter = *options_.sets.filter;
    return std::ranges::any_of(directory.children(), [&](const Place& child) {
      const std::string_view below = std::string_view(child.path).substr(file_.below_at - 1);
      if (is_partial_name(sys::base_name(below))) return false;
      if (child.stat().type != FileType::Directory) {
        return filter.selects(below) && !job_.companions.fit(sys::base_name(below));
      }
      return filter.allows_directory(below) && holds_selected_file(child);
    });
  }

  /// A companion vouches for one version of its file. The next one needs it to be written again.
  /// If only its mtime differs from what was reported, the watcher has yet to say whether it was.
  Stop note_uses() {
    for (size_t i = 0; i < companions_.size(); ++i) {
      const Change& companion = companions_[i].file;
      const Stamp stamp = sources_[i + 1].stamp();
      const CompanionUse use{job_.companions.as_in_template(companion.path), file_.path,
                             digest_of(stamp), digest_of(stamp_)};
      const std::optional<CompanionUse>& earlier = companions_[i].use;
      const uint64_t reported =
          companion.stamp.same_but_for_mtime(stamp) ? digest_of(companion.stamp) : use.version;
      if (needs_companions_ && earlier && !is_vouched_for(stamp_, earlier->file_version) &&
          (earlier->version == use.version || earlier->version == reported) && !is_sealed()) {
        return await(companion, sys::formatted("waits for {} to be written again", use.companion),
                     true);
      }
      task_.uses.push_back(use);
    }
    return {};
  }

  Stop await_readiness() {
    task_.report.seen = combined_stamp(sources_, [](const Source& it) { return it.seen.info; });
    if (order_.seen.same_version(task_.report.seen)) quiet_ = order_.quiet;
    if (Stop stop = why_unready(task_, options_, quiet_, job_.files.now())) return stop;

    // A checksum that is sent first is for the whole upload, which may only have stalled.
    for (size_t i = 0; sources_.front().is_guess && i < task_.uses.size(); ++i) {
      if (sources_[i + 1].seen.info.ctime > sources_.front().seen.info.ctime) continue;
      task_.uses[i].file_version = open_ended_digest_of(stamp_);
    }
    return {};
  }

  Stop guard() {
    std::erase_if(sources_, [&](const Source& it) {
      return it.companion != 0 && job_.companions.bond(it.companion) == Companions::Bond::Fixed;
    });
    if ((!options_.takes_files() && !job_.actions.output) || options_.dry_run) return {};
    for (Source& source : sources_) {
      const std::optional<Duration> needed =
          source.guard(job_.resolver.source(source.file), may_watch_);
      if (needed && *needed <= quiet_) continue;
      return Unready{Span::Moment, "has only just been written", needed.value_or(1ms)};
    }
    return {};
  }

  /// Takes the version that it has found as the one to work on, and sees what is left to do for it.
  Stop adopt() {
    Source& source = sources_.front();
    if (!file_.stamp.same_version(stamp_)) file_.hash.reset();
    file_.stamp = stamp_;
    file_.type = source.file.type = source.seen.info.type;
    file_.access = source.seen.info.access();

    if (order_.handled && order_.handled->stamp.same_version(stamp_) &&
        !has_new_companion(order_.handled->outdated_from)) {
      task_.handled = std::make_unique<Handled>(*order_.handled);
    }
    if (!options_.consumes_files() || (task_.handled && !task_.handled->seal.empty())) return {};
    // The state knows that a file lacks only its move, but not of the seal that has to go with it.
    const Seal seal = seal_of(place_, source);
    const std::optional<WallTime> sealed = seal.made_at();
    if (sealed && !task_.handled && is_covered(source.seen.info, *sealed)) {
      task_.handled = std::make_unique<Handled>(Handled{.stamp = stamp_, .outdated_from = *sealed});
    }
    // The seal is older than the state's entry, and so the better witness against a companion.
    if (sealed && has_new_companion(*sealed)) task_.handled.reset();
    if (sealed && task_.handled) task_.handled->seal = seal.place.path;
    return {};
  }

  /// Whether a seal says that this version lacks only its move. It has had its companions then,
  /// even if another version has used them while it was hidden.
  bool is_sealed() const {
    if (!options_.consumes_files()) return false;
    const std::optional<WallTime> sealed = seal_of(place_, sources_.front()).made_at();
    return sealed && is_covered(sources_.front().seen.info, *sealed) && !has_new_companion(*sealed);
  }

  /// A file whose own companion is written while it waits for its move is run again, as it would be
  /// for a change during its command.
  bool has_new_companion(WallTime since) const {
    return std::ranges::any_of(sources_, [&](const Source& it) {
      return job_.companions.is_own(it.companion) && is_written_since(it.seen.info, since);
    });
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
  std::string unsafe_link_to(const Change& file) {
    const bool may_be_behind_link = file.is_root || options_.follows_links;
    const bool is_followed = job_.actions.command || job_.actions.batch_command ||
                             (job_.actions.output && may_be_behind_link);
    if (!is_followed || (file.type == FileType::File && !may_be_behind_link)) return {};
    return options_.follows_links && !file.is_root ? find_unsafe_link(job_.resolver.source(file))
                                                   : find_unsafe_link(job_.files, file);
  }

  Stop refuse_links() {
    if (task_.handled) return {};
    std::string link = unsafe_link_to(file_);
    for (auto at = companions_.begin(); link.empty() && at != companions_.end(); ++at)
      link = unsafe_link_to(at->file);
    if (link.empty()) return {};
    return Report::Failed{
        Report::Failed::Cause::Refusal,
        sys::formatted("{} is a symlink that another user may have made, to something that is "
                       "outside the PATH and not open to everyone",
                       sys::base_name(link) == file_.name() ? "it" : link)};
  }

  JobContext& job_;
  Task& task_;
  Claims& claims_;
  const bool may_watch_;
  const Order& order_ = task_.order;
  Change& file_ = task_.report.file;
  std::vector<Source>& sources_ = task_.sources;
  const DeliveryOptions& options_ = job_.options;
  const bool is_folder_ = options_.sets.folders && file_.type == FileType::Directory;
  Place place_;
  bool has_met_symlink_ = false;
  bool needs_companions_ = true;
  std::vector<Companions::Companion> companions_;  ///< Those that are there.
  Stamp stamp_;                                    ///< Of the file, as it is found.
  Duration quiet_{};  ///< How long the file and its companions are known to have been as they are.
};

}  // namespace

void check(JobContext& job, Task& task, Claims& claims, bool may_watch) {
  if (kRemoved.has(task.order.file.kind)) return;
  task.report.ending = Check(job, task, claims, may_watch).run();
}

}  // namespace dirwatch::deliver
