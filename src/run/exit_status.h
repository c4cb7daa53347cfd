#pragma once

#include <cstdint>

namespace dirwatch {

enum class ExitStatus : uint8_t { Done = 0, Error = 1, Timeout = 2, Undelivered = 3, InUse = 4 };

/// How the process is to end.
struct Outcome {
  ExitStatus status = ExitStatus::Done;
  int signal = 0;  ///< If not 0, it dies by this instead.
};

}  // namespace dirwatch
