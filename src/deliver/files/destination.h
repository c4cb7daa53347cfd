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
  Place inside(Resolver& resolver) const {
    return resolver.below(path, "any", Resolver::Missing::Create);
  }

  /// `file` as it would be where it belongs. Throws if the template gives no name.
  Change wanted_for(const Change& file, WallTime now, std::string_view folder = {}) const {
    const std::string expanded = name.expand(file, now);
    if (sys::steps_up(expanded)) throw sys::Error("'{}' is not a name inside {}", expanded, path);
    if (sys::split_path(expanded).empty()) throw sys::Error("its name in {} would be empty", path);
    return file_at(file, sys::descend(path, sys::join(folder, expanded)));
  }

  /// Finds the place of such a file, and makes the directories on the way.
  auto locator(Resolver& resolver) const {
    return [&](const Change& it) { return resolver.destination(path, it.below()); };
  }

  /// `file` as it is, or would be, at a path inside.
  Change file_at(Change file, std::string inside) const {
    file.is_root = file.may_probe = false;
    file.below_at = static_cast<uint32_t>(sys::join(path, "").size());
    file.path = std::move(inside);
    return file;
  }
};

}  // namespace dirwatch::deliver
