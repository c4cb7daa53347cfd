#pragma once

#include <string>

#include "sys/fd.h"
#include "sys/path.h"

namespace dirwatch {

/// A name in an open directory, which a file is to be given by renaming.
class Place {
 public:
  /// Makes the directories on the way from `top`. Follows no symlink below `top`, so the place is
  /// sure to be inside it. Throws on failure.
  Place(const std::string& top, std::string_view relative);

  std::string path() const { return sys::join(directory_path_, name_); }

  // These two return 0 or an errno value.
  int replace_with(const std::string& source) const;
  /// Never overwrites: if the name is taken, the place changes to `name.N.ext`.
  int claim_for(const std::string& source);

  void sync() const;

 private:
  void enter(const std::string& name);
  std::string free_variant_of(std::string_view name) const;

  sys::Fd directory_;
  std::string directory_path_;
  std::string name_;
};

/// rename(2), but EEXIST if the target is taken. Returns 0 or an errno value.
int rename_unless_taken(const std::string& source, int directory, const std::string& target);

}  // namespace dirwatch
