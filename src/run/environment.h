#pragma once

#include "deliver/delivery.h"
#include "deliver/records/sink.h"
#include "deliver/records/tally.h"
#include "state/store.h"
#include "watch/disk/kernel.h"
#include "watch/listener.h"

namespace dirwatch {

/// All that a run asks of the system.
struct Environment {
  std::shared_ptr<sys::Executor> executor;
  /// Called at start, and for each reset.
  std::function<std::shared_ptr<Kernel>()> new_kernel;
  deliver::System system{};
  /// Gets the batch files that the last checkpoint left unpublished. For a reset, a job calls it.
  std::function<std::shared_ptr<Sink>(const std::vector<Segment>&)> open_sink;
  std::shared_ptr<Store> store{};  ///< Null without --state.
  Authors* authors = nullptr;      ///< Null without --who.
  Tally* tally = nullptr;          ///< For --top: it sees each change before delivery does.
};

}  // namespace dirwatch
