#include <cstdlib>
#include <map>

#include "checks.h"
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

TEST_CASE("the oracle notices a file that is handled twice, in every mode") {
  using dirwatch::test::mentions;
  // How a story's first line names -X, -x, a filter, a copy, companions, folders and two instances.
  std::map<std::string, int> stories{{"way 0", 0},    {"way 2", 0}, {"way 4", 0},
                                     {"way 5", 0},    {".sum'", 0}, {"folders true", 0},
                                     {"peer true", 0}};
  for (uint32_t seed = 0; seed < 60; ++seed) {
    const std::string story = dirwatch::test::play_delivery_scenario_with_repeat(seed);
    REQUIRE_MESSAGE(story.ends_with("again for no reason"), "seed ", seed, "\n", story);
    for (auto& [mode, count] : stories) count += mentions(story, mode) ? 1 : 0;
  }
  for (const auto& it : stories) CHECK_MESSAGE(it.second > 0, it.first);
}
