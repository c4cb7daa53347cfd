#pragma once

#include <cstdlib>
#include <string_view>

namespace dirwatch {

/// Each fuzzer defines this.
void fuzz(std::string_view input);

inline void require(bool condition) {
  if (!condition) std::abort();
}

}  // namespace dirwatch
