#pragma once

#include "deliver/event.h"
#include "deliver/queue/actions.h"

namespace dirwatch {

/// One attempt at one event: its command, its output and its move. This is the work of a job.
struct FileRun {
  enum class Result : uint8_t {
    Done,
    Failed,  ///< And may be tried again.
    FailedForGood,
    Changed,  ///< While it was being worked on. Nothing was published or moved.
    Unready,  ///< A remote file is no longer the version in the event, which now has the new one.
    Vanished,
    Cancelled,
  };

  Event event;
  std::string label{};
  uint64_t attempt = 1;
  bool may_fail = false;   ///< Another attempt would follow.
  bool may_change = true;  ///< Another run would follow.
  WallTime started = std::chrono::system_clock::now();

  Result result = Result::Cancelled;
  std::string problem{};
  std::optional<Event> output{};
  bool moved = false;

  void perform(Actions& actions, Worker& worker);

 private:
  Result handle_file(Actions& actions, Worker& worker);
  std::unique_ptr<Partial> make_output(Actions& actions, Worker& worker);
  void run_command(const Actions& actions, Worker& worker, int from = -1, int to = -1);
  Result move_to(const std::optional<Destination>& destination, const Worker& worker, Result then);
  Result on_change(const Actions& actions, const Worker& worker);
  Result failure() const { return may_fail ? Result::Failed : Result::FailedForGood; }
};

}  // namespace dirwatch
