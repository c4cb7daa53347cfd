#pragma once

#include "control/messages.h"

namespace dirwatch {

struct SendOptions {
  std::string socket;
  Verb verb;
  std::vector<std::string> paths;  ///< Each has a request of its own.
  bool as_json = false;
  bool quiet = false;
  std::optional<Duration> timeout{};
};

/// Sends each request and prints its reply. Returns whether all succeeded; throws if no dirwatch
/// answers.
bool send_requests(SendOptions options);

}  // namespace dirwatch
