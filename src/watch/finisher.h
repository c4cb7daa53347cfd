#pragma once

#include "watch/workspace.h"

namespace dirwatch {

/// Decides whether a file that has no close to vouch for it is finished: one that a scan found, or
/// one that is held. The best evidence is a lease; without one it is a spell with no change.
class Finisher {
 public:
  /// A scanned file with an older mtime is taken as finished without the cost of a lease.
  static constexpr Duration kRecent = 1h;

  explicit Finisher(Workspace& work) : work_(work) {}

  /// Holds a file that has just changed, and that `kind` is owed for, if any.
  Hold& hold(Directory& directory, std::string_view name, std::optional<EventKind> kind);
  /// Reports a finished file and ends its hold.
  void release(Directory& directory, std::string_view name, std::string path, EventKind kind,
               FileType type, const Stamp& stamp);

  /// Reports or holds each of the next few arrivals. Returns how many that was.
  size_t judge_arrivals();
  /// Reports those of the next few held files that are due and finished.
  void look_again();
  /// The same for all that are due or have not had their first look.
  void look_at_once();
  /// Whether a file that a scan saw is only waiting for its second look.
  bool has_doubts() const;
  /// Tells that the polled directories have had another look.
  void on_poll();
  /// Stops waiting for closes, since they may have been lost.
  void on_gap();

  sys::Probe probe(const Directory& directory, const std::string& path);
  /// Whether a write could be both lost in a gap and too close in time to change the stamp.
  bool may_change_unseen(const Stamp& stamp) const;

 private:
  void look_at(const std::vector<Holds::Key>& due);
  void judge(const Findings::Item& item, const std::optional<sys::Probe>& probe);
  bool two_looks_agree(const Findings::Item& item);
  void look_at(Directory& directory, const std::string& name, const sys::Probe& probe);
  void conclude(Directory& directory, const std::string& name, const sys::FileInfo& info);
  void give_up(Directory& directory, const std::string& name, int error);
  Duration quiet_needed(const Hold& hold, const sys::Probe& probe) const;
  Duration age_of(const Stamp& stamp) const;
  EventKind merged(std::optional<EventKind> owed, EventKind latest) const;

  Workspace& work_;
};

}  // namespace dirwatch
