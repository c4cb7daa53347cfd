#pragma once

#include <stdexcept>
#include <string>

namespace dirwatch::sys {

/// Checks an invariant, in release builds too. Going on after a broken one could cost a file, so
/// the run ends, and what was not delivered is left for the next run.
inline void ensure(bool holds, const char* invariant) {
  if (!holds) [[unlikely]] {
    throw std::logic_error(std::string("internal error; it should hold that ") + invariant);
  }
}

}  // namespace dirwatch::sys
