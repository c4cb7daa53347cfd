#pragma once

#include "deliver/queue/sets.h"
#include "deliver/upkeep/failures.h"
#include "deliver/work/actions.h"

namespace dirwatch::deliver {

/// Decides which changes become work, and for which path, and puts them in the queue. A companion
/// has no work of its own, a file in a folder stands for that folder, and some events are only the
/// echo of a job.
class Router {
 public:
  /// `on_work` is told just before the queue gets work that does not have to wait.
  Router(const Actions& actions, Queue& queue, Sets& sets, const Failures& failures,
         DeliveryListener& listener, std::function<void(const Change&)> on_work)
      : actions_(actions),
        queue_(queue),
        sets_(sets),
        failures_(failures),
        listener_(listener),
        on_work_(std::move(on_work)) {}

  void route(Entry&& entry, Instant now);
  /// For a file that no event may come for. If it has a stamp, that version is known to be
  /// finished. Returns false if it is being run just now.
  bool run_again(Change file, bool needs_companions, Instant now);
  /// Has the path's record take in an entry, once. That may turn out to need no work.
  static void listen(QueuedPath& path, Entry& entry, Instant now);
  /// Makes a rename a new file, if that has not been handled under its old name.
  void doubt_rename(Change& change) const;

 private:
  void enqueue(Entry&& entry, Instant now);

  const Actions& actions_;
  const DeliveryOptions& options_ = actions_.options;
  Queue& queue_;
  Sets& sets_;
  const Failures& failures_;
  DeliveryListener& listener_;
  std::function<void(const Change&)> on_work_;
};

}  // namespace dirwatch::deliver
