#pragma once

#include <functional>

#include "deliver/files/companions.h"
#include "deliver/files/place.h"

namespace dirwatch::deliver {

/// Finds names that are free for a file and all its companions. If a.csv becomes a.1.csv, then
/// a.csv.md5 becomes a.1.csv.md5.
struct SetNames {
  const Companions& companions;
  Change wanted;
  std::function<Place(const Change&)> locate;
  /// For each, a companion's number or 0 for the file, and the name that it has now.
  std::vector<std::pair<uint32_t, std::string>> members{};

  /// The lowest number that is free for all; 0 stands for the names as they are.
  uint64_t first_free() const;
  std::vector<Place> places(uint64_t number) const;
  /// A marker for a whole directory has one name whatever the number, and so has a.xml for a file
  /// a, since {.} takes the number of a.1 for an extension. Such a member gets a number of its own.
  bool shares_number(size_t member) const { return named(member, 0).path != named(member, 1).path; }
  Change named(size_t member, uint64_t number) const;
};

}  // namespace dirwatch::deliver
