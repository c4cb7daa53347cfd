#include <cstdint>

#include "fuzz.h"

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer calls it by this name.
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  dirwatch::fuzz({reinterpret_cast<const char*>(data), size});
  return 0;
}
