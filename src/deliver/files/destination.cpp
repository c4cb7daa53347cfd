#include "deliver/files/destination.h"

#include "deliver/files/temporary_file.h"

namespace dirwatch::deliver {

Place Destination::inside(Resolver& resolver) const {
  return resolver.below(path, "any", Resolver::Missing::Create);
}

std::string Destination::relative_name(const Change& file, WallTime now) const {
  std::string relative;
  const std::string expanded = name.expand(file, now);
  for (const std::string_view part : sys::split_path(expanded)) {
    if (part == "..") throw sys::Error("'{}' is not a name inside {}", expanded, path);
    relative.append(relative.empty() ? "" : "/").append(part);
  }
  if (relative.empty()) throw sys::Error("its name in {} would be empty", path);
  return relative;
}

void Destination::prepare(Resolver& resolver) const {
  const Place place = inside(resolver);
  TemporaryFile::remove_leftovers(place, TemporaryFile::kFileTag);
  TemporaryFile::try_writing(place, TemporaryFile::kFileTag);
}

Change Destination::file_at(Change file, std::string inside) const {
  file.is_root = file.may_probe = false;
  file.below_at = static_cast<uint32_t>(sys::join(path, "").size());
  file.path = std::move(inside);
  return file;
}

}  // namespace dirwatch::deliver
