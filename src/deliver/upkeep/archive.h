#pragma once

#include "deliver/upkeep/chores.h"
#include "deliver/upkeep/failures.h"
#include "deliver/upkeep/restorer.h"

namespace dirwatch::deliver {

/// Deals with what lies in the destinations. It brings files back for `retry`, and looks from time
/// to time whether the failed files and the mounts are still there.
class Archive {
 public:
  /// `on_return` gets each file that is back, under the name that it now has.
  Archive(const Actions& actions, Chores& chores, DeliveryListener& listener, Failures& failures,
          std::function<void(const Change&)> on_return);

  /// Returns false if that file is on its way back already.
  bool bring_back(Change file, const std::string& moved_to);
  /// For a guess that an older state holds. The file comes back if it has grown where it was moved.
  void add_recorded(const Guess& it) { add_return(it.change, it.kept_at, Restore::IfGrown); }
  bool is_bringing_back() const { return returning_ > 0; }

  Instant next_look() const;
  /// For when the next look is due.
  void look();
  /// Says which mount of a destination was gone at the last look; empty if none was.
  const std::string& lost_mount() const { return lost_mount_; }

 private:
  void add_return(const Change& file, const std::string& moved_to, Restore when);
  void add_look(std::vector<std::string> places, Chores::Need need);

  const Actions& actions_;
  Chores& chores_;
  DeliveryListener& listener_;
  Failures& failures_;
  std::function<void(const Change&)> on_return_;
  size_t returning_ = 0;
  Instant looked_at_{};
  std::string cursor_;  ///< The last place that was looked at.
  std::string lost_mount_;
};

}  // namespace dirwatch::deliver
