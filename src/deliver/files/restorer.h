#pragma once

#include "deliver/files/destination.h"
#include "deliver/files/spellings.h"

namespace dirwatch::deliver {

/// Brings files back from the destination that they were moved to. Failures throw.
class Restorer {
 public:
  Restorer(Resolver& resolver, const Companions& companions, const Spellings& spellings,
           const std::atomic<bool>& cancelled)
      : resolver_(resolver),
        companions_(companions),
        spellings_(spellings),
        cancelled_(cancelled) {}

  /// Brings a file back with its companions, and returns it under the name that it then has.
  /// The result has a stamp only if it is still the version that was moved.
  Change restore(const Change& file, const std::string& moved_to, const Destination& from);
  /// Whether the file that was moved there has been written since. Its stamp is that of the set.
  bool has_grown(const Change& file, const std::string& moved_to, const Destination& at);

 private:
  std::vector<std::pair<uint32_t, Place>> members_at(const Change& moved, const Destination& at);

  Resolver& resolver_;
  const Companions& companions_;
  const Spellings& spellings_;
  const std::atomic<bool>& cancelled_;
};

}  // namespace dirwatch::deliver
