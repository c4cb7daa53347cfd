#include "deliver/files/spellings.h"

namespace dirwatch::deliver {

Place Spellings::find(const Place& wanted, WallTime since) const {
  if (!companions_.ignores_case() || !sys::is_absent(wanted.stat().error)) return wanted;
  const std::shared_ptr<const Listing> listing = listing_of(wanted, since);
  for (auto [at, end] = listing->names.equal_range(wanted.name()); at != end; ++at) {
    if (Place other = wanted.sibling(at->second); !sys::is_absent(other.stat().error)) return other;
  }
  return wanted;
}

std::shared_ptr<const Spellings::Listing> Spellings::listing_of(const Place& place,
                                                                WallTime since) const {
  constexpr Duration kLifePerName = 100us;
  const std::string directory(sys::parent_of(place.path));
  const WallTime now = place.files().now();
  {
    const std::lock_guard lock(mutex_);
    std::erase_if(listings_, [now](const auto& it) {
      return now < it.second->made || now >= it.second->until;
    });
    const auto found = listings_.find(directory);
    if (found != listings_.end() && found->second->made > since) return found->second;
  }
  std::vector<std::string> names;
  checked(place.files().list(place.directory->get(), names), "cannot read {}", directory);
  auto listing = std::make_shared<Listing>(Listing{now, now + kLifePerName * std::ssize(names)});
  for (const std::string& name : names) {
    std::string usual = companions_.as_in_template(name);
    if (usual != name) listing->names.emplace(std::move(usual), name);
  }
  const std::lock_guard lock(mutex_);
  return listings_[directory] = std::move(listing);
}

}  // namespace dirwatch::deliver
