#pragma once

#include "watch/pending/writes.h"
#include "watch/tree/findings.h"

namespace dirwatch {

/// Holds the files that may be unfinished, and passes each to the reporter when it is finished.
///
/// What a sighting means for a hold is decided by advance(), in model/hold.cpp. This class takes
/// the looks, and acts on the verdicts.
class PendingFiles {
 public:
  explicit PendingFiles(Core& core) : writes(core), core_(core) {}

  /// Every sighting comes through here. Returns the hold that follows from it. If that is finished,
  /// which takes a look, the file is no longer held, and the caller has to report it.
  Hold note(const FileRef& file, const Sighting& sighting);
  /// Gives a sighting to each held file.
  void note_all(const Sighting& sighting);
  Look look_of(const FileRef& file, const sys::Probe& probe, const Stamp& stamp) const;
  /// Reports or holds each of these findings of a scan or poll.
  void admit(const std::vector<Finding>& findings);
  /// Has a failed file reported again, if `info` shows that its mode or owner has changed.
  void retry_if_mended(const FileRef& file, const sys::FileInfo& info);
  /// Ends the hold on a name that cannot be looked at or, with no `error`, is not that of a file.
  void give_up(const FileRef& file, int error);

  /// Looks at up to `limit` of the held files that are due by `until`.
  void look_again(Instant until, size_t limit = SIZE_MAX);
  /// Keeps the files that were only waiting to settle as entries that are not current, so that the
  /// next scan reports them.
  void on_stop();
  /// Whether one has not changed after `since`, and lacks nothing but some more quiet.
  bool awaits_quiet(Instant since) const;

  Writes writes;

 private:
  void tell_of_verdict(const FileRef& file, const Hold& hold);
  std::optional<sys::Probe> probe_of(const Finding& finding);
  void admit(const Finding& finding, const std::optional<sys::Probe>& probe);
  Instant earliest_look(const FileRef& file);
  void take_look(FileRef& file, const sys::Probe& probe);
  void postpone(const FileRef& file, Instant next_look);
  bool may_change_unseen(const Directory& directory, const Stamp& stamp) const;

  Core& core_;
  const WatchOptions& options_ = core_.options;
  const HoldRules rules_{options_.finish_policy(), options_.events, options_.stat_filter,
                         options_.scan_only, options_.has_companions};
  bool has_told_of_guess_ = false;
  bool has_told_of_wait_ = false;
};

}  // namespace dirwatch
