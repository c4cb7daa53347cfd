#pragma once

#include "watch/pending/writes.h"
#include "watch/tree/findings.h"

namespace dirwatch {

/// Holds the files that may be unfinished, and passes each to the reporter when it is finished.
///
/// What a sighting means for a hold is decided by advance(), in model/hold.cpp. This class takes
/// the looks, keeps the holds, and acts on their verdicts.
class PendingFiles {
 public:
  explicit PendingFiles(Core& core) : core_(core) {}

  /// For a sighting that brings no look, and so cannot finish the file.
  void note(const FileRef& file, const Sighting& sighting) { step(file, sighting); }
  /// Gives a sighting to each held file.
  void note_all(const Sighting& sighting);
  /// For a file that was closed or renamed into place: reports it, or holds it.
  void arrive(FileRef& file, EventKind kind, LastSeen last_seen, const sys::Probe& probe,
              const std::optional<Origin>& origin);
  /// Keeps what a listing has learnt of a remote file, until admit() needs it.
  void note_look(Directory& directory, const std::string& name, const sys::Probe& probe);
  /// Reports or holds each of these findings of a scan or poll.
  void admit(const Findings& arrivals, std::span<const Findings::Item> items);
  /// Has a failed file reported again, if `info` shows that its mode or owner has changed.
  void retry_if_mended(const FileRef& file, const sys::FileInfo& info);
  /// Ends the hold on a name that cannot be looked at or, with no `error`, is not that of a file.
  void give_up(const FileRef& file, int error);
  void drop(Directory& directory, std::string_view name) { holds_.erase(directory, name); }
  void drop_all(Directory& directory);

  /// Looks at the next few held files that are due, and reports the writes that are.
  void look_again();
  Instant next_look() const { return std::min(holds_.next_look(), writes_.next_report()); }
  /// Looks at all that are due or have not had their first look.
  void look_at_once();
  /// Keeps the files that were only waiting to settle as entries that are not current, so that the
  /// next scan reports them.
  void on_stop();
  void note_activity() { last_activity_ = core_.now; }

  Writes& writes() { return writes_; }
  const Holds& holds() const { return holds_; }
  const Hold* find(Directory& directory, std::string_view name) const {
    return holds_.find(directory, name);
  }
  std::vector<std::string> names_in(Directory& directory) const;
  /// Up to `limit` of the held files, each with its reason.
  std::vector<Obstacle> obstacles(size_t limit) const;
  /// The file that has waited longest, and since when.
  std::optional<std::pair<Obstacle, Instant>> longest_held() const;
  /// One file directly in the directory that is held, or that a single scan has left. One that is
  /// too young for --min-age counts only if that is asked for.
  std::optional<Obstacle> obstacle_in(Directory& directory, bool with_young = false) const;
  /// Whether one has not changed after `since`, and lacks nothing but some more quiet.
  bool awaits_quiet(Instant since) const;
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

  std::optional<Arrival> step(const FileRef& file, const Sighting& sighting);
  void tell_of_verdict(const FileRef& file, const Hold& hold, std::string_view former_reason);
  void leave(const FileRef& file, const Verdict& verdict);

  Finding look_at(const Findings& arrivals, const Findings::Item& item);
  void admit(Finding& finding);
  std::optional<Arrival> judge_finding(const Finding& finding);
  void look_at(const std::vector<Holds::Key>& due);
  void look_at(FileRef file, const sys::Probe& probe);
  bool defers_look(const FileRef& file);
  void postpone(const FileRef& file, Instant next_look);
  bool may_change_unseen(const Directory& directory, const Stamp& stamp) const;
  Look look_of(const FileRef& file, const sys::Probe& probe, const Stamp& stamp) const;

  Core& core_;
  const WatchOptions& options_ = core_.options;
  const HoldRules rules_{options_.finish_policy(), options_.events, options_.stat_filter,
                         options_.scan_only, options_.has_companions};

  Holds holds_;
  Writes writes_{core_};
  std::map<Holds::Key, sys::Probe> listed_looks_;
  std::map<const Directory*, Obstacle> left_;  ///< The first file of each directory.
  Instant last_activity_;
};

}  // namespace dirwatch
