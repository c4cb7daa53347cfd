#pragma once

#include <cstdint>
#include <string>

namespace dirwatch::compat {

/// A kernel event, with the path of its watch at that moment.
struct Event {
  std::string watched;
  std::string name;  ///< Empty when the event is about `watched` itself.
  uint32_t mask = 0;
  uint32_t cookie = 0;
};

}  // namespace dirwatch::compat
