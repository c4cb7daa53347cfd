#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace dirwatch {

/// The patterns of one ignore file, as gitignore(5) describes them. Unlike the globs of -g, they
/// match bytes and have no braces.
class Gitignore {
 public:
  /// Any text is accepted. As in git, a malformed pattern matches nothing.
  explicit Gitignore(std::string_view text = {});

  bool empty() const { return rules_.empty(); }

  /// What the last matching pattern says: true to ignore, false to keep. `path` is relative to the
  /// file's directory, and the directories on the way are not looked at.
  std::optional<bool> ignores(std::string_view path, bool is_directory,
                              bool ignores_case = false) const;

 private:
  /// The pattern of one line.
  struct Rule {
    /// What lies between its slashes, in the syntax of fnmatch(3), or "**" for any directories.
    std::vector<std::string> parts{};
    bool is_negated = false;
    bool only_directories = false;
    bool is_anchored = false;  ///< If not, its first part is matched against the last name.
  };

  static std::optional<Rule> parse(std::string_view line, bool ignores_case);

  std::vector<Rule> rules_;
  std::vector<Rule> lowered_rules_;  ///< The same, for names that have been lower-cased.
};

}  // namespace dirwatch
