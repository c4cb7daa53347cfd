#include "model/file_table.h"

#include <map>
#include <random>

#include "checks.h"

namespace dirwatch::test {

TEST_CASE("a file table agrees with a map, as it grows and shrinks") {
  for (uint32_t seed = 0; seed < 20; ++seed) {
    CAPTURE(seed);
    std::mt19937 random(seed);
    const size_t names = size_t{4} << seed % 10;
    FileTable table;
    std::map<std::string, int64_t> expected;
    for (int64_t step = 0; step < 4000; ++step) {
      const std::string name = std::to_string(random() % names);
      FileEntry* found = table.find(name);
      REQUIRE((found != nullptr ? found->stamp.size : -1) ==
              (expected.contains(name) ? expected[name] : -1));
      if (random() % 4 < (step < 2000 ? 3U : 1U)) {
        table.find_or_add(name).stamp.size = expected[name] = step;
      } else {
        if (found != nullptr) table.erase(*found);
        expected.erase(name);
      }
    }
    table.erase_if([](const FileEntry& entry) { return entry.stamp.size % 2 == 0; });
    std::erase_if(expected, [](const auto& entry) { return entry.second % 2 == 0; });
    REQUIRE(table.size() == expected.size());
    for (const auto& entry : expected) REQUIRE(table.find(entry.first)->stamp.size == entry.second);
  }
}

}  // namespace dirwatch::test
