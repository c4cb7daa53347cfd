#pragma once

#include <list>

#include "deliver/queue/file_run.h"
#include "deliver/queue/handler.h"
#include "deliver/queue/lanes.h"

namespace dirwatch {

/// Runs a job for each event (-x, --output-dir): decides when, and what its result means.
class FileHandler final : public Handler {
 public:
  explicit FileHandler(Shift& shift) : shift_(shift) {}

  bool has_room() const override;
  void take(Event&& event) override;
  void collect() override;
  void start() override;
  Instant next_step() const override;
  void cancel(Duration grace) override;
  size_t queued() const override { return lanes_.for_the_user(); }
  bool running() const override { return !runs_.empty(); }
  bool busy() const override { return running() || (lanes_.size() > 0 && shift_.remaining > 0); }

 private:
  struct Run {
    Lane& lane;
    std::shared_ptr<FileRun> work;
    std::unique_ptr<Job> job;
  };

  bool may_start() const;
  void serve(Lane& lane);
  /// Returns the event as the job is to see it, or deals with a lane that cannot have a job now.
  std::optional<Event> inspect(Lane& lane);
  void wait_for_writer(Lane& lane);
  void launch(Lane& lane, Event event);
  void conclude(Lane& lane, FileRun& run);
  void finish(Lane& lane, FileRun& run);
  void advance(Lane& lane);

  Shift& shift_;
  Lanes lanes_;
  std::list<Run> runs_;
  Instant stalled_until_;
  /// Files that failed by changing. The event of the last change must not start it all again.
  std::unordered_map<std::string, Stamp> given_up_;
};

}  // namespace dirwatch
