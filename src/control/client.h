#pragma once

#include "control/messages.h"
#include "sys/clock.h"

namespace dirwatch {

struct SendOptions {
  std::string socket;
  std::vector<Request> requests{};
  bool as_json = false;
  bool quiet = false;
  std::optional<Duration> timeout{};
};

/// Sends each request and prints its reply. Returns whether all succeeded; throws if no dirwatch
/// answers.
bool send_requests(const SendOptions& options);

}  // namespace dirwatch
