#pragma once

#include <map>
#include <mutex>
#include <unordered_map>

#include "deliver/files/companions.h"
#include "deliver/files/place.h"

namespace dirwatch::deliver {

/// Finds a companion or a blocker that is not spelt as its template, as -i allows.
///
/// Only a listing can show that no spelling of a name is there. One for each file would take
/// quadratic time, so jobs share a listing for a time that grows with its length.
class Spellings {
 public:
  explicit Spellings(const Companions& companions) : companions_(companions) {}

  /// `wanted`, or else another spelling of it that has been there since `since`. Throws if the
  /// directory cannot be read.
  Place find(const Place& wanted, WallTime since) const;

 private:
  struct Listing {
    WallTime made;
    WallTime until;
    /// The names that are spelt otherwise, by the template's spelling.
    std::unordered_multimap<std::string, std::string> names{};
  };

  std::shared_ptr<const Listing> listing_of(const Place& place, WallTime since) const;

  const Companions& companions_;
  mutable std::mutex mutex_;
  mutable std::map<std::string, std::shared_ptr<const Listing>> listings_;
};

}  // namespace dirwatch::deliver
