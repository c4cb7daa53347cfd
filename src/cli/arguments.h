#pragma once

#include <variant>

#include "control/client.h"
#include "run/config.h"
#include "state/listing.h"

namespace dirwatch {

/// For stderr, when there are no arguments at all.
struct Usage {
  std::string text;
};

/// What a command line asks for: text to print, requests to send, a list from a state, or a run.
using Invocation = std::variant<std::string, Usage, SendOptions, ListOptions, Config>;

/// Throws, with one line for the user, if the arguments make no sense.
Invocation read_arguments(const std::vector<std::string>& arguments);

}  // namespace dirwatch
