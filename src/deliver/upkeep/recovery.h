#pragma once

#include "deliver/listener.h"
#include "deliver/upkeep/chores.h"

namespace dirwatch::deliver {

/// Decides which of the private names in the PATHs are looked at, and when.
struct Recovery {
  const Actions& actions;
  Chores& chores;
  DeliveryListener& listener;
  /// Told what has become of a leftover.
  std::function<void(const Change& hidden, const Moves&)> on_moves;
  /// The names of jobs from before a reset have lower ids, and nobody else looks after them.
  const uint64_t first_id = actions.system.files->new_id();

  /// For a private name that the watcher has come across.
  void add_found(const Change& found, Instant now);
  /// For one that a job has left.
  void add_own(const Change& hidden, Instant now);
  /// For a guess that an older state holds, whose file has a private name.
  void add_recorded(const Guess& guess);

 private:
  bool has(const Change& hidden) const;
  void add(const Leftover& leftover, Chores::Need need, Instant due);
  Duration interval_for(const Leftover& leftover, Instant now) const;
};

}  // namespace dirwatch::deliver
