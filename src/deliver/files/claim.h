#pragma once

#include "deliver/files/place.h"

namespace dirwatch::deliver {

/// The right to work on one name in a shared inbox: a kernel lock on a private file beside it. The
/// file itself will not do, since NFS locks only what is open for writing, and SMB's locks would
/// keep the command out.
class Claim {
 public:
  /// Null if another dirwatch has it. Throws on any other failure.
  static std::unique_ptr<Claim> take(const Place& file);
  /// Removes the lock file at `place`, if that is one and nobody has it.
  static void clear(const Place& place);

  Claim(Place place, Descriptor lock) : place_(std::move(place)), lock_(std::move(lock)) {}
  ~Claim() { place_.unlink(); }

 private:
  static std::unique_ptr<Claim> lock(const Place& place);

  Place place_;
  Descriptor lock_;
};

}  // namespace dirwatch::deliver
