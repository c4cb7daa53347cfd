#pragma once

#include "sys/clock.h"

namespace dirwatch {

/// What a file system can prove. The default is a local one that can prove everything.
struct FileSystem {
  /// Files can change without this kernel knowing, and any call may wait for a server. So inotify
  /// misses changes, and a lease says nothing of writers.
  bool is_remote = false;

  /// For this long after a write, a second write can leave the mtime as it is. Kernels before 6.13
  /// stamp files in ticks of up to 10 ms, and a stamp lags the clock by up to a tick.
  Duration mtime_step() const { return 20ms; }

  bool operator==(const FileSystem&) const = default;
};

}  // namespace dirwatch
