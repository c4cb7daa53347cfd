#include "deliver/files/spellings.h"

namespace dirwatch::deliver {

Place Spellings::find(const Place& wanted, WallTime since) const {
  if (!companions_.ignores_case() || !sys::is_absent(wanted.stat().error)) return wanted;
  const auto spellings =
      listings_.beside(wanted, since, [this](const std::string& name, Listings::Groups& groups) {
        std::string usual = companions_.as_in_template(name);
        if (usual != name) groups[std::move(usual)].push_back(name);
      });
  const auto found = spellings->find(wanted.name());
  if (found == spellings->end()) return wanted;
  for (const std::string& name : found->second) {
    if (Place other = wanted.sibling(name); !sys::is_absent(other.stat().error)) return other;
  }
  return wanted;
}

}  // namespace dirwatch::deliver
