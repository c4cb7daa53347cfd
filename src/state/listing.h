#pragma once

#include <cstdint>
#include <string>

namespace dirwatch {

enum class List : uint8_t { Failed, History };

/// Prints the failures that stand, or the history, as of the last checkpoint. It changes nothing,
/// and works beside a dirwatch that holds the state. Throws if there is no sound state.
void print_list(const std::string& state_file, List list, bool as_json);

}  // namespace dirwatch
