#pragma once

#include <unordered_map>
#include <unordered_set>

#include "deliver/files/place.h"
#include "model/ledger.h"

namespace dirwatch::deliver {

/// Knows which source has made which file in --output-dir. A source's new output replaces its old
/// one, but never that of another source. Safe to use from several threads.
class OutputNames {
 public:
  /// Takes in those of earlier runs. Only the first call counts, and it comes before any job.
  void recall(const std::vector<Ledger::Output>& outputs);
  /// Renames `content` to `wanted`, or changes that to a numbered name. Returns as FileOps does.
  int publish(const Place& content, Place& wanted, std::string_view top, const std::string& source);

 private:
  void note(const std::string& output, const std::string& source);
  bool is_spelled_so(const Place& place, std::string_view top);

  std::once_flag recalled_;
  std::mutex mutex_;
  // Paths are kept as hashes, since these only grow.
  std::unordered_map<size_t, size_t> makers_;
  /// The numbers in the names of each source's outputs.
  std::unordered_multimap<size_t, uint64_t> numbers_;
  std::unordered_set<size_t> listed_;  ///< Directories that were read, and the paths in them.
};

}  // namespace dirwatch::deliver
