#pragma once

#include "deliver/queue/queue.h"
#include "deliver/queue/sets.h"
#include "deliver/upkeep/failures.h"
#include "deliver/work/actions.h"

namespace dirwatch::deliver {

/// Decides which changes become work, and for which path, and puts them in the queue. A companion
/// has no work of its own, a file in a folder stands for that folder, and some events are only the
/// echo of a job.
struct Router {
  const Actions& actions;
  Queue& queue;
  Sets& sets;
  const Failures& failures;
  DeliveryListener& listener;
  /// Told just before the queue gets work that does not have to wait.
  std::function<void(const Change&)> on_work;
  const DeliveryOptions& options = actions.options;

  void route(Entry&& entry, Instant now);
  /// For a file that no event may come for. If it has a stamp, that version is known to be
  /// finished. Returns false if it is being run just now.
  bool run_again(Change file, bool needs_companions, Instant now);
  /// Makes a rename a new file, if that has not been handled under its old name.
  void doubt_rename(Change& change) const;

 private:
  void enqueue(Entry&& entry, Instant now);
};

}  // namespace dirwatch::deliver
