#include "deliver/files/destination.h"

namespace dirwatch::deliver {

Place Destination::inside(Resolver& resolver) const {
  return resolver.below(path, "any", Resolver::Missing::Create);
}

Change Destination::wanted_for(const Change& file, WallTime now, std::string_view folder) const {
  const std::string expanded = name.expand(file, now);
  if (sys::steps_up(expanded)) throw sys::Error("'{}' is not a name inside {}", expanded, path);
  if (sys::split_path(expanded).empty()) throw sys::Error("its name in {} would be empty", path);
  return file_at(file, sys::descend(path, sys::join(folder, expanded)));
}

Change Destination::file_at(Change file, std::string inside) const {
  file.is_root = file.may_probe = false;
  file.below_at = static_cast<uint32_t>(sys::join(path, "").size());
  file.path = std::move(inside);
  return file;
}

}  // namespace dirwatch::deliver
