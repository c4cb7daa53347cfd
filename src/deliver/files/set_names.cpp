#include "deliver/files/set_names.h"

#include <algorithm>

namespace dirwatch::deliver {

std::vector<Place> SetNames::places(uint64_t number) const {
  Change file = wanted_;
  file.path = locate_(wanted_).numbered(number).path;
  std::vector<Place> places;
  places.reserve(members_.size());
  for (const uint32_t it : members_) places.push_back(locate_(companions_.numbered(file, it)));
  return places;
}

uint64_t SetNames::first_free() const {
  const std::vector<Place> plain = places(0);
  if (std::ranges::none_of(plain, &Place::exists)) return 0;
  return free_number([&](uint64_t number) {
    const std::vector<Place> numbered = places(number);
    // A number can vanish from a companion's name: {.} takes that of a.1 for an extension.
    for (size_t i = 0; i < numbered.size(); ++i) {
      if (numbered[i].path != plain[i].path && numbered[i].exists()) return true;
    }
    return false;
  });
}

}  // namespace dirwatch::deliver
