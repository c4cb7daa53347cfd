#include "deliver/files/set_names.h"

namespace dirwatch::deliver {

Change SetNames::named(size_t member, uint64_t number) const {
  Change file = wanted;
  file.path = Place{.path = wanted.path}.numbered(number).path;
  return companions.numbered(file, members[member].first, members[member].second);
}

std::vector<Place> SetNames::places(uint64_t number) const {
  std::vector<Place> places(members.size());
  for (size_t i = 0; i < members.size(); ++i) places[i] = locate(named(i, number));
  return places;
}

uint64_t SetNames::first_free() const {
  const auto is_taken = [&](uint64_t number) {
    for (size_t i = 0; i < members.size(); ++i) {
      if (locate(named(i, number)).exists() && shares_number(i)) return true;
    }
    return false;
  };
  return is_taken(0) ? free_number(is_taken) : 0;
}

}  // namespace dirwatch::deliver
