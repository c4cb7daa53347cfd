#pragma once

#include "watch/pending/writes.h"
#include "watch/tree/event_queue.h"
#include "watch/tree/findings.h"
#include "watch/tree/rescan_queue.h"

namespace dirwatch {

/// Holds the files that may be unfinished, gathers the evidence that judge() needs, and passes
/// each file to the reporter when it is finished.
class PendingFiles {
 public:
  PendingFiles(const WatchContext& context, Reporter& reporter, EventQueue& queue,
               RescanQueue& rescans, FailedFiles& failed, Writes& writes)
      : context_(context),
        reporter_(reporter),
        queue_(queue),
        rescans_(rescans),
        failed_(failed),
        writes_(writes) {}

  /// Gets a selected file that may have changed, and whether an event says that it was written.
  using Reader = std::function<void(const FileRef& file, bool was_written)>;
  /// A reader of lines does not care whether a file is finished. So with one, each file goes
  /// straight to it, and none is held or reported.
  void set_reader(Reader reader) { reader_ = std::move(reader); }
  /// Returns whether there is a reader.
  bool pass_to_reader(const FileRef& file, bool was_written) const {
    if (reader_) reader_(file, was_written);
    return reader_ != nullptr;
  }

  /// Holds a file that has just changed, and that is to be reported as `kind`, if given.
  void hold(const FileRef& file, LastSeen last_seen, std::optional<EventKind> kind = {},
            const std::optional<Origin>& origin = {});
  /// For IN_MODIFY. `was_closed` is whether the event before it was a close.
  void on_modify(const FileRef& file, bool was_closed);
  void on_attrib(const FileRef& file);
  /// For a file that is renamed while `former`, its hold under the old name, awaits a close.
  void carry_over(const FileRef& file, const Hold& former,
                  const std::optional<Origin>& origin = {});
  /// Has a failed file reported again, if `info` shows that its mode or owner has changed.
  void retry_if_mended(const FileRef& file, const sys::FileInfo& info);
  /// For a file that was closed or renamed into place: reports it, or holds it to settle.
  void arrive(FileRef& file, Arrival arrival, LastSeen last_seen, const sys::Probe& probe);
  /// Keeps what a listing has learnt of a remote file, until admit() needs it.
  void note_look(Directory& directory, const std::string& name, const sys::Probe& probe);
  /// Reports or holds each of these findings of a scan or poll.
  void admit(const Findings& arrivals, std::span<const Findings::Item> items);
  /// Reports a finished file and ends its hold, unless it has to wait for --min-age.
  void release(FileRef& file, Arrival arrival, FileType type, const Stamp& stamp);
  /// Ends the hold on a name that cannot be looked at or, with no `error`, is not that of a file.
  void give_up(const FileRef& file, int error);
  void drop(Directory& directory, std::string_view name) { holds_.erase(directory, name); }
  void drop_all(Directory& directory);

  /// Looks at the next few held files that are due, and reports the writes that are.
  void look_again();
  /// Looks at all that are due or have not had their first look.
  void look_at_once();
  Instant next_look() const { return holds_.next_due(); }
  /// When the files that need only a moment more will have had their look.
  Instant last_look_soon() const { return holds_.last_due_soon(); }

  /// Tells that the polled directories have had another look, which began at `start`.
  void on_poll(Instant start);
  /// Stops waiting for closes, since they may have been lost.
  void on_gap();
  /// Keeps the files that were only waiting to settle as entries that are not current, so that the
  /// next scan reports them.
  void on_stop();
  void note_activity() { last_activity_ = context_.now; }

  const Hold* find(Directory& directory, std::string_view name) {
    return holds_.find(directory, name);
  }
  std::vector<Obstacle> obstacles(size_t limit) const { return holds_.obstacles(limit); }
  std::optional<std::pair<Obstacle, Instant>> longest_held();
  /// One file directly in the directory that is held, or that a single scan has left. One that is
  /// too young for --min-age counts only if that is asked for.
  std::optional<Obstacle> obstacle_in(Directory& directory, bool with_young = false) const;
  /// Whether any held file is old enough to be selected.
  bool has_unfinished() const;
  /// Whether one has not changed after `since`, and lacks nothing but some more quiet.
  bool awaits_quiet(Instant since) const;
  std::vector<std::string> names_in(Directory& directory) const;
  size_t size() const { return holds_.size(); }
  /// Whether a file that a scan saw is only waiting for its second look.
  bool delays_scan() const;
  /// When a selected file was last seen to change.
  Instant last_activity() const { return last_activity_; }

 private:
  /// A finding, and what a lease said of it. One that needed no lease has no probe.
  struct Finding {
    FileRef file;
    FileEntry& entry;
    const Findings::Group& group;
    std::optional<sys::Probe> probe{};
  };

  Hold& restart(const FileRef& file, LastSeen last_seen, std::optional<EventKind> kind);
  Finding look_at(const Findings& arrivals, const Findings::Item& item);
  void admit(Finding& finding);
  bool is_passed_over(Finding& finding);
  bool defers_if_young(const FileRef& file, const Arrival& arrival, FileType type,
                       const Stamp& stamp);
  bool is_old_enough(const Hold& hold) const;
  Evidence evidence_of(const FileRef& file, const sys::Probe& probe, const Hold& hold) const;
  Evidence evidence_of(const Finding& finding) const;
  Verdict judge_watched(const Finding& finding);
  Verdict judge_polled(const Finding& finding);
  void look_at(const std::vector<Holds::Key>& due);
  void look_at(FileRef file, const sys::Probe& probe);
  bool defers_look(Directory& directory, const std::string& name);
  bool was_only_retimed(const FileRef& file, const Hold& hold, const sys::FileInfo& info) const;
  static bool is_news(const FileRef& file, const Hold& hold, const Stamp& stamp);
  void conclude(FileRef& file, const Hold& hold, const sys::FileInfo& info);
  void note_verdict(const FileRef& file, const sys::Probe& probe, const Verdict& verdict);
  void keep(const FileRef& file, Hold& hold, const Verdict& verdict);
  /// A single scan leaves a file that needs more than a moment to the next run.
  void leave(const FileRef& file, std::string_view reason);
  bool may_change_unseen(const Directory& directory, const Stamp& stamp) const;
  Duration age_of(WallTime time, const Directory& directory) const;
  EventKind merged(std::optional<EventKind> earlier, EventKind latest) const;

  const WatchContext& context_;
  Reporter& reporter_;
  EventQueue& queue_;
  RescanQueue& rescans_;
  FailedFiles& failed_;
  Writes& writes_;
  const WatchOptions& options_ = context_.options;
  const FinishPolicy policy_ = options_.finish_policy();

  Holds holds_;
  Reader reader_;
  std::map<Holds::Key, sys::Probe> listed_looks_;
  std::map<const Directory*, Obstacle> left_;  ///< The first file of each directory.
  Instant last_activity_;
};

}  // namespace dirwatch
