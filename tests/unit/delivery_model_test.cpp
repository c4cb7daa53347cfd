#include <doctest/doctest.h>

#include <cstdlib>

#include "delivery_scenario.h"

TEST_CASE("whatever goes wrong, each file is handled, once, and none is removed before that") {
  const auto number = [](const char* name, unsigned long otherwise) {
    const char* text = std::getenv(name);
    return static_cast<uint32_t>(text != nullptr ? std::stoul(text) : otherwise);
  };
  const uint32_t first = number("DIRWATCH_SEED", 0);
  for (uint32_t seed = first; seed < first + number("DIRWATCH_SCENARIOS", 500); ++seed) {
    const std::string failure = dirwatch::test::play_delivery_scenario(seed);
    REQUIRE_MESSAGE(failure.empty(), "seed ", seed, "\n", failure);
  }
}
