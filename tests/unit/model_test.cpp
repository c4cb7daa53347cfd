#include <doctest/doctest.h>

#include <cstdlib>

#include "scenario.h"

TEST_CASE("whatever happens on disk, replaying the events gives the disk, and none comes twice") {
  const char* wanted = std::getenv("DIRWATCH_SCENARIOS");
  const unsigned long seeds = wanted != nullptr ? std::stoul(wanted) : 5000;
  const char* from = std::getenv("DIRWATCH_SEED");
  const auto first = static_cast<uint32_t>(from != nullptr ? std::stoul(from) : 0);
  for (uint32_t seed = first; seed < first + seeds; ++seed) {
    const std::string failure = dirwatch::test::play_scenario(seed);
    REQUIRE_MESSAGE(failure.empty(), "seed ", seed, "\n", failure);
  }
}

TEST_CASE(
    "the same holds where a PATH changes places while its old events are still to be handled") {
  for (const uint32_t seed : {27276U, 34761U, 143061U, 194244U})
    CHECK(dirwatch::test::play_scenario(seed).empty());
}
