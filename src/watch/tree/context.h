#pragma once

#include "model/open_files.h"
#include "sys/text.h"
#include "watch/disk/kernel.h"
#include "watch/listener.h"
#include "watch/options.h"

namespace dirwatch {

/// What every part of the watcher may read, and only the Watcher writes.
struct WatchContext {
  const WatchOptions options;
  const std::shared_ptr<Kernel> kernel;
  WatchListener& listener;
  const std::shared_ptr<OpenFiles> opens;  ///< Null unless files are taken away.
  bool is_stopped = true;
  Instant now{};
  WallTime wall_time{};  ///< The same moment: the start of the current step.

  template <typename... Args>
  void warn(fmt::format_string<Args...> format, Args&&... args) const {
    listener.on_warning(sys::vformatted(format, fmt::make_format_args(args...)));
  }
};

}  // namespace dirwatch
