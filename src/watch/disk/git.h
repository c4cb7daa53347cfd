#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

namespace dirwatch {

/// What only git can say about a directory in a work tree.
struct GitFacts {
  std::vector<std::string> tracked{};          ///< The files below the directory, relative to it.
  std::optional<std::string> excludes_file{};  ///< Empty if the setting names no file.
  bool ignores_case = false;
  std::set<std::string> config_files{};  ///< Those that hold settings now.
};

/// Runs git, in a way that lets it run nothing that the repository names. There are no facts if git
/// is not installed or refuses the repository.
GitFacts ask_git(const std::string& top, const std::string& directory);

}  // namespace dirwatch
