#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "model/pattern.h"

namespace dirwatch {

struct FilterRules {
  std::vector<std::string> patterns{};
  std::vector<std::string> globs{};  ///< One that starts with ! excludes.
  std::vector<std::string> includes{};
  std::vector<std::string> excludes{};
  std::vector<std::string> excluded_directories{};
  bool ignore_case = false;
  bool ignore_temp = false;
  uint64_t max_depth = 1;  ///< 1 is a PATH's own files.
  bool gitignore = false;
  std::vector<std::string> companions{};  ///< Globs for base names that no other rule may hide.
};

/// Which files are selected and which directories are entered. Each question is about a path
/// below a PATH, with a leading slash. Safe to ask from several threads at once.
class Filter {
 public:
  /// Told of a match that was cut off, and so counted as no match.
  using RunawayHandler = std::function<void(const Pattern&, std::string_view subject)>;

  /// Throws if a pattern is bad.
  explicit Filter(const FilterRules& rules = {}, RunawayHandler on_runaway = {});

  /// Whether the regexes and globs select it.
  bool matches(std::string_view below) const;
  /// Whether it matches and is not an ignored temporary file, or is a companion.
  bool selects(std::string_view below) const;
  bool is_companion(std::string_view below) const { return any_matches(companions_, below); }
  /// Whether a sub-directory is in view at all, even if it is too deep to enter.
  bool allows_directory(std::string_view below) const;
  /// Whether files at this depth are in view.
  bool reaches(uint64_t depth) const { return depth <= given_.max_depth; }

  bool ignores_case() const { return given_.ignore_case; }
  bool uses_gitignore() const { return given_.gitignore; }

  /// Each -p and -g as it was typed, such as "-g *.csv": --until ready needs a file for every one.
  const std::vector<std::string>& demands() const { return demands_; }
  /// The positions in demands() of those that a file meets.
  std::vector<size_t> demands_met_by(std::string_view below) const;

 private:
  enum class Subject : uint8_t { Name, RelativePath, PathWithSlash };
  /// There can be thousands of rules, one for each file that a script waits for. So they are filed
  /// by the literal text that a match has to start with, and most are never tried.
  struct Rules {
    std::vector<Pattern> patterns;
    /// Their positions, by subject and the length of that text, and then by the text.
    std::map<std::pair<Subject, size_t>, std::multimap<std::string, size_t, std::less<>>> by_start;

    void add(Pattern pattern, Subject subject, const std::string& start = {});
  };

  void add_glob(Rules& rules, std::string glob);
  /// With `all`, it goes on after the first match, and adds the position of each rule that matches.
  bool any_matches(const Rules& rules, std::string_view below,
                   std::vector<size_t>* all = nullptr) const;
  static bool is_hidden(std::string_view name);
  static bool is_temporary(std::string_view name);

  FilterRules given_;
  RunawayHandler on_runaway_;
  BraceBudget braces_;
  std::vector<std::string> demands_;
  Rules wanted_;  ///< Those of the demands come first.
  Rules companions_;
  Rules unwanted_;
  Rules unwanted_directories_;
};

}  // namespace dirwatch
