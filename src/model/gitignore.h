#pragma once

#include <bitset>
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
  /// One byte of a name, or a `*`.
  struct Token {
    enum class Kind : uint8_t { Byte, Set, Star };
    Kind kind = Kind::Byte;
    uint32_t value = 0;  ///< The byte, or a position in `sets_`.
  };
  /// What lies between two slashes.
  struct Part {
    std::vector<Token> tokens{};
    bool is_any_directories = false;  ///< `**`
  };
  struct Rule {
    std::vector<Part> parts{};
    bool is_negated = false;
    bool only_directories = false;
    bool is_anchored = false;  ///< If not, its one part is matched against the last name.
  };

  void add_rule(std::string_view line);
  std::optional<Token> take_token(std::string_view& pattern);
  bool matches(const Part& part, std::string_view name, bool ignores_case) const;
  bool matches(const Rule& rule, std::string_view path, bool ignores_case) const;

  std::vector<Rule> rules_;
  /// In pairs: as written, and for lower-cased names. The first pair is that of `?`.
  std::vector<std::bitset<256>> sets_;
};

}  // namespace dirwatch
