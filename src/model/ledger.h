#pragma once

#include <functional>
#include <string>
#include <vector>

#include "model/event.h"

namespace dirwatch {

/// A batch file that is not yet under its final name, as of one checkpoint.
struct Segment {
  std::string partial_path;
  std::string final_path;
  uint64_t length = 0;
  bool operator==(const Segment&) const = default;
};

/// What delivery has to store with a checkpoint, beside the acknowledged events.
struct DeliveryMark {
  uint64_t last_batch = 0;
  std::vector<Segment> segments{};
  bool operator==(const DeliveryMark&) const = default;
};

/// Receives one file that an earlier run delivered.
using RecallVisitor = std::function<void(std::string_view path, FileType, const Stamp&)>;

}  // namespace dirwatch
