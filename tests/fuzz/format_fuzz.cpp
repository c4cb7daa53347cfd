// Any format is refused or used, and in text no name can add a line.

#include <algorithm>

#include "deliver/records/formatter.h"
#include "fuzz.h"
#include "sys/error.h"

namespace dirwatch {
namespace {

struct NoPaths final : PathCounts {
  size_t requested_paths() const override { return 0; }
  size_t available_paths() const override { return 0; }
};

std::ptrdiff_t lines_for(const RecordOptions& options, const std::string& path) {
  const NoPaths paths;
  std::string out;
  Formatter(options, paths, false)
      .append(out, {.change = {.below_at = 4, .path = path}, .batch = "1"});
  return std::ranges::count(out, '\n');
}

}  // namespace

void fuzz(std::string_view input) {
  const RecordOptions options{.format = std::string(input)};
  try {
    require(lines_for(options, "/in/\n/a\n%n") == lines_for(options, "/in/a"));
  } catch (const sys::Error& error) {
    require(std::string_view(error.what()).starts_with("bad format"));
  }
}

}  // namespace dirwatch
