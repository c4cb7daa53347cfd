#pragma once

#include <cstdint>
#include <string>

namespace dirwatch {

struct ListOptions {
  enum class What : uint8_t { Failed, History };

  std::string state_file;
  What what = What::Failed;
  bool as_json = false;
};

/// Prints the failures that stand, or the history, as of the last checkpoint. It changes nothing,
/// and works beside a dirwatch that holds the state. Throws if there is no sound state.
void print_list(const ListOptions& options);

}  // namespace dirwatch
