#include "deliver/work/task.h"
#include "model/finished.h"

namespace dirwatch::deliver {
namespace {

/// The rules of why_unready(), which asks them in this order. The watcher has judged the version
/// that it reported, but a job may find a later one.
struct Readiness {
  using Unready = Report::Unready;
  using Span = Unready::Span;

  Task& task;
  const DeliveryOptions& options;
  const Duration quiet;
  const WallTime now;

  const Change& file = task.report.file;
  const sys::FileInfo& info = task.sources.front().seen.info;
  const Stamp stamp = task.sources.front().stamp();
  const bool is_retried = task.order.finished.same_version(stamp);

  Stop await_writers() const {
    for (Source& source : task.sources) {
      const Verdict verdict = verdict_on(source);
      source.is_guess = verdict.is_guess;
      if (verdict.finished()) continue;
      std::string reason(verdict.reason);
      if (source.companion != 0) {
        reason = sys::formatted("waits for {}, which {}", source.file.path, reason);
      }
      return Unready{verdict.is_worth_waiting_for() ? Span::Moment : Span::Long, reason,
                     verdict.wait};
    }
    return {};
  }

  Stop select() const {
    const StatFilter& filter = options.stat_filter;
    if (info.type == FileType::Directory) return {};
    if (filter.is_too_small(stamp)) {
      return Report::Skipped{Report::Skipped::Why::Unwanted, "is below --min-size"};
    }
    if (!file.stamp.known() || file.stamp.same_version(stamp)) return {};
    const Duration youth = filter.youth(info.ctime, now);
    return youth == 0s ? Stop() : Unready{Span::Long, std::string(kYoungerThanMinAge), youth};
  }

  /// An event that is on its way would run this version a second time. So the file waits until that
  /// has had time to come and no write can share its stamp, and the event is then expected.
  Stop await_event() const {
    const Duration step = file.file_system.mtime_step();
    const bool is_reported = file.stamp.same_version(stamp);
    const bool is_proven = is_reported && !task.sources.front().is_guess;
    if (info.type == FileType::Directory || (is_proven && !is_retried)) return {};

    Duration needed{};
    if (is_retried) {
      // The event is that for its return from --move-failed, which brings no write.
    } else if (!is_reported) {
      needed = stamp.modified_within(step, now) ? step : options.scan_only ? 0s : kFirstLook;
    } else if (info.ctime + step >= now && quiet < step) {
      // A guess may still get its close. A file that the safety net has given back is likely to,
      // and its rename has just set the ctime.
      if (!options.takes_files() || file.file_system.is_remote) return {};
      return Unready{Span::Moment, "has only just changed", step - quiet};
    }
    task.report.ahead = info.ctime;
    return quiet >= needed ? Stop()
                           : Unready{Span::Moment, "has only just changed", needed - quiet};
  }

  /// A companion may have been closed since this job was ordered. The event for that would pass for
  /// a later writing, and free it for the file's next version. So the file waits for a new order,
  /// which the event loop gives only when no such event is on its way.
  Stop await_companions_events() const {
    if (options.scan_only || task.order.seen.same_version(task.report.seen)) return {};
    for (const Source& source : std::span(task.sources).subspan(1)) {
      const Change& companion = source.file;
      const bool is_old = source.seen.info.ctime + companion.file_system.mtime_step() < file.time;
      if (is_old || companion.stamp.same_version(source.stamp())) continue;
      return Unready{Span::Moment, "waits for " + companion.path + ", which has only just come",
                     1ms};
    }
    return {};
  }

  /// The watcher has vouched only for the version that it reported, and never for a whole folder.
  /// With --with, it has also assumed that a companion would be written after the file.
  Verdict verdict_on(const Source& source) const {
    const sys::Writer writer = source.seen.writer;
    if (is_retried && writer != sys::Writer::Present) {
      return {.is_guess = file.is_guess && writer != sys::Writer::None};
    }
    const Change& reported = source.file;
    const sys::FileInfo& found = source.seen.info;
    const FileSystem& file_system = reported.file_system;
    const bool is_folder = found.type == FileType::Directory;
    const bool is_reported =
        !is_folder && reported.type == found.type && reported.stamp.same_version(source.stamp());
    const bool trusts_ctime = !file_system.is_remote || options.scan_only;
    const Duration age = now - found.ctime;

    Evidence evidence =
        Evidence::of(source.seen, is_folder ? Change{.file_system = file_system} : reported,
                     std::max(quiet, trusts_ctime ? age : 0s));
    if (!options.settle && (is_reported || !reported.stamp.known()) && !is_folder)
      evidence.age = age;
    evidence.is_folder = is_folder;
    evidence.has_marker = std::ranges::any_of(task.sources, [&](const Source& it) {
      return it.companion != 0 && it.seen.info.ctime >= info.ctime;
    });

    // Within one step of the clock, a folder can change and keep its stamp.
    const Duration step = options.scan_only ? 0s : file_system.mtime_step();
    FinishPolicy policy{.settle = options.settle,
                        .takes_files = options.takes_files(),
                        .folder_settle = std::max(options.sets.settle, step)};
    const bool lacks_marker = task.sources.size() > 1 && !evidence.has_marker;
    const bool was_watched = is_folder ? !file_system.is_remote && !options.scan_only : is_reported;
    const bool has_waited =
        options.settle ? is_reported || source.companion == 0 : was_watched && !lacks_marker;
    if (has_waited) policy.settle = 0s;
    return judge(evidence, policy);
  }
};

}  // namespace

Stop why_unready(Task& task, const DeliveryOptions& options, Duration quiet, WallTime now) {
  const Readiness rules{task, options, quiet, now};
  for (const auto rule : {&Readiness::await_writers, &Readiness::select, &Readiness::await_event,
                          &Readiness::await_companions_events}) {
    if (Stop stop = (rules.*rule)()) return stop;
  }
  return std::nullopt;
}

}  // namespace dirwatch::deliver
