#pragma once

#include <cstdint>
#include <string>

namespace dirwatch::test {

/// Plays random file and directory operations, with stalls, overflows and restarts, against a
/// watcher of one to three PATHs on a fake kernel. Returns the promise that was broken and the
/// story of it; empty if none was.
std::string play_scenario(uint32_t seed);

}  // namespace dirwatch::test
