#pragma once

#include <sys/fanotify.h>

#include <cstdint>
#include <functional>
#include <optional>

#include "sys/fd.h"

namespace dirwatch::sys {

struct FanotifyEvent {
  uint64_t mask = 0;
  pid_t pid = 0;  ///< 0 for a process of another pid namespace.
  /// The bytes of a file system's id and of a file handle. It and the name are empty in an
  /// overflow.
  std::string_view directory{};
  std::string_view name{};
};

/// A fanotify group that reports each event with its directory, name and process.
class Fanotify {
 public:
  /// Throws if this process or this kernel cannot have one.
  Fanotify();

  int fd() const { return fd_.get(); }
  /// Asks for the events of a directory, and where it can for those of its whole file system.
  /// Returns what they will have as `directory`; on failure nothing, and errno says why.
  std::optional<std::string> mark(const std::string& directory, uint64_t mask);
  /// Visits all that is queued.
  void read(const std::function<void(const FanotifyEvent&)>& visit);

 private:
  Fd fd_;
};

}  // namespace dirwatch::sys
