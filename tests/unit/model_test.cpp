#include <doctest/doctest.h>

#include <cstdlib>

#include "scenario.h"

TEST_CASE("whatever happens on disk, replaying the events gives the disk, and none comes twice") {
  const char* wanted = std::getenv("DIRWATCH_SCENARIOS");
  const unsigned long seeds = wanted != nullptr ? std::stoul(wanted) : 5000;
  for (uint32_t seed = 0; seed < seeds; ++seed) {
    const std::string failure = dirwatch::test::play_scenario(seed);
    REQUIRE_MESSAGE(failure.empty(), "seed ", seed, "\n", failure);
  }
}
