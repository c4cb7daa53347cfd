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
  uint64_t first_free() const {
    const auto is_taken = [&](uint64_t number) {
      for (size_t i = 0; i < members.size(); ++i) {
        if (locate(named(i, number)).exists() && shares_number(i)) return true;
      }
      return false;
    };
    return is_taken(0) ? free_number(is_taken) : 0;
  }

  std::vector<Place> places(uint64_t number) const {
    std::vector<Place> places(members.size());
    for (size_t i = 0; i < members.size(); ++i) places[i] = locate(named(i, number));
    return places;
  }

  /// A marker for a whole directory has one name whatever the number, and so has a.xml for a file
  /// a, since {.} takes the number of a.1 for an extension. Such a member gets a number of its own.
  bool shares_number(size_t member) const { return named(member, 0).path != named(member, 1).path; }

  Change named(size_t member, uint64_t number) const {
    Change file = wanted;
    file.path = Place{.path = wanted.path}.numbered(number).path;
    return companions.numbered(file, members[member].first, members[member].second);
  }
};

}  // namespace dirwatch::deliver
