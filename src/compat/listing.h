#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "compat/watch_tree.h"
#include "sys/file.h"

namespace dirwatch::compat {

/// What was in a new directory just after it got its watch.
struct Listing {
  int wd = 0;
  bool was_announced = false;  ///< The kernel told of the directory, rather than another listing.
  std::map<std::string, sys::FileType> entries{};
  std::optional<WallTime> made{};  ///< As for its Watch.
  std::set<std::string> older{};   ///< The files that were born before that, and so were moved in.
};

/// Turns each listing into what was there just *before* the watch: the names that no event will
/// ever introduce. `events` must be all that was queued from the first watch to the last listing.
void rewind_listings(std::vector<Listing>& listings, const KernelEvents& events);

}  // namespace dirwatch::compat
