#include "deliver/files/set_names.h"

#include <algorithm>

namespace dirwatch::deliver {

Change SetNames::named(const Member& member, uint64_t number) const {
  Change file = wanted_;
  file.path = Place{.path = wanted_.path}.numbered(number).path;
  return companions_.numbered(file, member.first, member.second);
}

std::vector<Place> SetNames::places(uint64_t number) const {
  std::vector<Place> places;
  places.reserve(members_.size());
  for (const Member& it : members_) places.push_back(locate_(named(it, number)));
  return places;
}

bool SetNames::shares_number(size_t member) const {
  return named(members_[member], 0).path != named(members_[member], 1).path;
}

uint64_t SetNames::first_free() const {
  const auto is_taken = [&](uint64_t number) {
    const std::vector<Place> wanted = places(number);
    for (size_t i = 0; i < wanted.size(); ++i) {
      if (wanted[i].exists() && shares_number(i)) return true;
    }
    return false;
  };
  return is_taken(0) ? free_number(is_taken) : 0;
}

}  // namespace dirwatch::deliver
