#pragma once

#include <cstdint>
#include <string>

namespace dirwatch::test {

/// Plays uploads, failures, resets and crashes against a whole dirwatch on a fake disk. Returns the
/// promise that was broken and the story of it; empty if none was.
std::string play_delivery_scenario(uint32_t seed);

/// The same, but in the end one file is handled twice, for the oracle to notice. The story begins
/// with the options.
std::string play_delivery_scenario_with_repeat(uint32_t seed);

}  // namespace dirwatch::test
