#pragma once

#include <functional>
#include <string>
#include <vector>

#include "model/file_status.h"
#include "model/receipt.h"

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
  std::optional<WallTime> last_delivered{};
  bool operator==(const DeliveryMark&) const = default;
};

/// A version of a companion that has vouched for a version of a file. Both versions are digests.
struct CompanionUse {
  std::string companion;
  std::string file;
  uint64_t version = 0;
  uint64_t file_version = 0;
};

/// A file that was moved on a guess by a release that kept those in the state, in format 2.
struct Guess {
  Change change;
  std::string kept_at;  ///< Where its inode is now.
};

/// What earlier runs left for delivery to go on from.
struct Ledger {
  /// A file in --output-dir, and the source that it was made from.
  struct Output {
    std::string path;
    std::string source;
  };

  uint64_t last_batch = 0;
  std::vector<Output> outputs{};
  std::vector<Receipt> failures{};
  std::vector<CompanionUse> uses{};
  std::vector<Guess> guesses{};
};

/// A file that has been delivered.
struct KnownFile {
  std::string_view path{};
  FileType type = FileType::File;
  Stamp stamp{};
  std::optional<ContentHash> hash{};
  FileStatus status{};  ///< The ctime is that of the moment when the hash was made.
};

/// Visits the known files at or below a path, in the order of path bytes, saved or not. It owns
/// what it uses and may be called from any thread. It waits for the disk, and throws if that fails.
using Recall =
    std::function<void(const std::string& path, const std::function<void(const KnownFile&)>&)>;

}  // namespace dirwatch
