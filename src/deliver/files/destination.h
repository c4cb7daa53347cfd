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
  /// Where the file belongs, below `path`. Throws if the template gives no name.
  std::string relative_name(const Change& file, WallTime now) const;
  /// Creates it, tests it for writing, and removes what a crash left in it. Throws on failure.
  void prepare(Resolver& resolver) const;
  /// `file` as it would be where it belongs.
  Change wanted_for(const Change& file, WallTime now) const {
    return file_at(file, sys::join(path, relative_name(file, now)));
  }
  /// `file` as it is, or would be, at a path inside.
  Change file_at(Change file, std::string inside) const;
};

}  // namespace dirwatch::deliver
