#pragma once

#include "watch/disk/listing.h"

namespace dirwatch {

/// Reads the ignore files that come into force at a listing's directory: its own; those of its work
/// tree, if it is the top of one; and, if it is a PATH, all that apply from above. They go into the
/// IgnoreTree of its scope, and their watches into the listing. `real` is the directory's place.
void read_ignore_files(Kernel& kernel, Listing& listing, const std::string& real,
                       bool with_watches);

}  // namespace dirwatch
