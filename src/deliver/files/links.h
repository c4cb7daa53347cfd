#pragma once

#include "deliver/files/place.h"
#include "model/change.h"

namespace dirwatch::deliver {

/// Whether anyone but root and dirwatch's own user may be able to write in a directory. The group's
/// bits stand for the entries of an ACL too.
bool is_open_to_others(const sys::FileInfo& directory);
/// Whether everyone who gets as far as the file may read it. In /proc, the mode does not tell.
bool is_open_to_all(std::string_view real, const sys::FileInfo& file);

/// A command follows symlinks with dirwatch's rights, so whoever can plant one could have it read
/// any file. This looks at a symlink, or at each one in a folder, and returns the first that
/// another user may have planted and that leads neither into the PATH nor to something that
/// everyone can read. The result is empty if there is none. Failures throw.
std::string find_unsafe_link(FileOps& files, const Change& file);
/// The same with --follow, where the symlink may be any on the way to the place.
std::string find_unsafe_link(const Place& place);

}  // namespace dirwatch::deliver
