#pragma once

#include "deliver/files/companions.h"
#include "deliver/files/listings.h"

namespace dirwatch::deliver {

/// Finds a companion or a blocker that is not spelt as its template, as -i allows.
/// Only a listing can show that no spelling of a name is there.
class Spellings {
 public:
  explicit Spellings(const Companions& companions) : companions_(companions) {}

  /// `wanted`, or else another spelling of it that has been there since `since`. Throws if the
  /// directory cannot be read.
  Place find(const Place& wanted, WallTime since) const;

 private:
  const Companions& companions_;
  mutable Listings listings_;
};

}  // namespace dirwatch::deliver
