#pragma once

#include <map>
#include <set>
#include <shared_mutex>

#include "model/gitignore.h"

namespace dirwatch {

constexpr std::string_view kIgnoreFileName = ".gitignore";
constexpr std::string_view kGitDirectoryName = ".git";

/// The ignore files that apply below one PATH, as they were last read. Scans store them, each
/// before it reads the directory's names, and any thread may ask. Paths are below the PATH, with a
/// leading slash, and those of directories end in one too.
class IgnoreTree {
 public:
  struct File {
    Gitignore patterns;
    /// For a file above the PATH, the way from its directory down to the PATH, ending in a slash.
    std::string way_down{};
  };
  /// The files that come into force at one directory.
  struct Level {
    std::vector<File> files{};      ///< The first that has a matching pattern decides.
    bool has_own_patterns = false;  ///< In a .gitignore in this very directory.
    bool is_top = false;            ///< A work tree starts here, so the levels above do not count.
    // From git, for a top and for the PATH.
    std::vector<std::string> tracked{};  ///< Relative to this directory, and sorted.
    bool ignores_case = false;
    /// The rules ignore the directory, which is entered only for its tracked files. store() sets
    /// it.
    bool is_ignored = false;
  };

  /// Replaces what was known of the directory.
  void store(const std::string& directory, Level level);
  /// Forgets a directory that has gone, and those below it.
  void forget(const std::string& directory);
  bool has_own_patterns(std::string_view directory) const;
  /// Notes that a file cannot be read, and returns whether that was not known.
  bool is_news(const std::string& unreadable);

  /// The directories on the way are taken as not ignored.
  bool ignores(std::string_view below, bool is_directory) const;

 private:
  using Levels = std::map<std::string, Level, std::less<>>;

  /// The top of the work tree that has the path, or else the PATH's level, if there is one.
  Levels::const_iterator top_of(std::string_view below) const;
  bool rules_ignore(std::string_view below, bool is_directory, bool ignores_case) const;

  mutable std::shared_mutex mutex_;
  Levels levels_;  ///< Only those that have something to say.
  std::set<std::string> unreadable_;
};

}  // namespace dirwatch
