#pragma once

#include <cstdint>
#include <string_view>

namespace dirwatch::compat {

/// A kernel event, with the path of its watch at that moment. It owns neither text.
struct Event {
  std::string_view watched;
  std::string_view name;  ///< Empty when the event is about `watched` itself.
  uint32_t mask = 0;
  uint32_t cookie = 0;
};

}  // namespace dirwatch::compat
