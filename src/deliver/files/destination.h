#pragma once

#include "deliver/exec/template.h"
#include "deliver/files/resolver.h"

namespace dirwatch::deliver {

/// A directory that files are put into, and how they are named there.
struct Destination {
  std::string path;
  std::string_view option;
  Template name;

  /// Any one place directly in it. It is made if need be, since someone may have cleared it away.
  Place inside(Resolver& resolver) const;
  /// `file` as it would be where it belongs. Throws if the template gives no name.
  Change wanted_for(const Change& file, WallTime now, std::string_view folder = {}) const;
  /// Finds the place of such a file, and makes the directories on the way.
  auto locator(Resolver& resolver) const {
    return [&](const Change& it) { return resolver.destination(path, it.below()); };
  }
  /// `file` as it is, or would be, at a path inside.
  Change file_at(Change file, std::string inside) const;
};

}  // namespace dirwatch::deliver
