#pragma once

#include "deliver/files/destination.h"
#include "deliver/files/hidden_set.h"
#include "deliver/files/set_names.h"

namespace dirwatch::deliver {

/// Sends a hidden set to a destination, by renaming it or by copying and discarding it. All its
/// members arrive, under matching names, or none does. Failures throw, with the set still hidden.
class Mover {
 public:
  /// `when` is for {date}.
  Mover(HiddenSet& set, const Destination& to, WallTime when, Resolver& resolver,
        const Companions& companions, Moves& moves);

  /// For a move that a crash has cut short, after it had chosen this number for its names.
  void resume(uint64_t number);
  void send(const std::atomic<bool>& cancelled);

 private:
  bool try_to_rename();
  bool try_to_place(const std::vector<Place>& copies);
  int place_all(const std::vector<Place>& copies);
  void discard_originals();

  HiddenSet& set_;
  const Destination& to_;
  const WallTime when_;
  Resolver& resolver_;
  Moves& moves_;
  SetNames names_;
  uint64_t number_ = 0;
  bool resumes_ = false;  ///< Some of the targets may be there already.
  std::vector<Place> targets_;
};

}  // namespace dirwatch::deliver
