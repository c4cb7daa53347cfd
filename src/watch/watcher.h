#pragma once

#include "watch/dispatcher.h"
#include "watch/pacer.h"
#include "watch/scanner.h"
#include "watch/surveyor.h"

namespace dirwatch {

struct PathStatus {
  std::string path;
  std::string_view condition;  ///< watched, polled, scanning, missing, unreadable or stopped
};

/// Tells its listener what has changed below some PATHs: each finished file once, and each removal.
///
/// It is either scanning or handling events, never both. While a scan runs, events gather in the
/// inbox; they are handled once its findings are reported. Polls and syncs run beside that, so a
/// slow mount holds up no event elsewhere.
class Watcher {
 public:
  /// It begins stopped.
  Watcher(WatchOptions options, std::shared_ptr<Kernel> kernel, WatchListener& listener);

  /// Does a bounded amount of what is due. `has_events` is whether the kernel is known to have any.
  void step(Instant now, bool has_events);
  /// When step() is next needed, if neither events nor a background job come first.
  Instant next_step() const;
  /// Whether events from the kernel should end the wait.
  bool awaits_events() const;

  /// Reports all that has happened so far, whether or not the listener has room, and then pauses.
  /// With `polls`, that includes one more look at the polled directories.
  void catch_up(bool polls);
  bool caught_up() const;
  void carry_on() { catching_up_.reset(); }

  // These four need a watcher that is stopped or caught up.
  void add(const std::string& path, ScanMode mode);
  void remove(const std::string& path);
  /// `mode_for` is asked what to do with the differences below each PATH.
  void start(const std::function<ScanMode(const std::string& path)>& mode_for);
  void stop();

  bool stopped() const { return stopped_; }
  /// Whether the watches and baseline that were asked for are in place.
  bool established() const { return established_; }
  /// Whether those scans are also reported, but for files that are still being written.
  bool scan_reported() const { return scan_reported_; }
  /// Has SCAN_END sent when that becomes true.
  void mark_scan_end() { ++markers_owed_; }
  /// The number of differences that were absorbed since the last call.
  size_t take_absorbed() { return reconciler_.take_absorbed(); }

  /// When no selected file will have changed for `span`, counted from `since` at the earliest.
  /// Never, while something is held or under way, or only a further poll can tell.
  Instant quiet_at(Instant since, Duration span) const;
  /// Whether a PATH, a directory or a mount is missing or unreadable.
  bool sees_trouble() const;
  /// Whether every PATH is lost for good.
  bool has_nothing_left() const;

  /// Whether the file is known to be unfinished.
  bool holds(std::string_view path);
  /// Takes a file as gone, if no event will say so: the next look could not tell it from one that
  /// has come since. Returns whether it did.
  bool forget(const Change& file);
  /// Has the next version of a file count as new, for --new-only.
  void renew(const Change& file);
  bool scanning() const { return scanner_.scanning(); }

  std::vector<PathStatus> paths() const;
  size_t available_paths() const;
  size_t known_files();
  size_t files_listed() const { return scanner_.files_listed(); }
  size_t held_files() const { return work_.holds.size(); }
  size_t kernel_watches() const { return work_.bindings.size(); }
  size_t overflows() const { return dispatcher_.overflows(); }

 private:
  struct CatchUp {
    size_t events_left = 0;
    Instant polls_needed_up_to;
    bool looked = false;
  };

  size_t advance(bool& chores_done);
  size_t report_findings();
  std::vector<Directory*> directories_of(std::string_view path);
  void do_chores();
  void request_survey(Root& root);
  void note_progress(bool had_room);
  bool may_read() const { return in_background() || has_room(); }
  bool may_dispatch() const;
  bool wants_scan_of_a_root() const;
  bool has_room() const { return catching_up_ || work_.listener.has_room(); }
  bool has_findings() const { return !work_.departures.empty() || !work_.arrivals.empty(); }
  bool in_background() const { return scanner_.scanning() || surveyor_.running(); }
  bool wants_scan() const { return !work_.to_survey.empty() || !work_.to_scan.empty(); }
  bool is_busy() const { return in_background() || has_findings() || wants_scan(); }

  Workspace work_;
  Finisher finisher_{work_};
  Mounts mounts_{work_};
  Reconciler reconciler_{work_, mounts_};
  Dispatcher dispatcher_{work_, finisher_, reconciler_};
  Surveyor surveyor_{work_, mounts_, reconciler_};
  Scanner scanner_{work_, finisher_, reconciler_};
  Pacer pacer_;

  uint64_t next_root_id_ = 0;
  bool stopped_ = true;
  bool established_ = false;
  bool scan_reported_ = false;
  size_t markers_owed_ = 0;
  std::optional<CatchUp> catching_up_;
  /// New directories are gathered for one scan; it starts after this many more events at most.
  size_t events_before_scan_ = 0;
  bool more_to_do_ = false;
};

}  // namespace dirwatch
