#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "model/braces.h"

struct pcre2_real_code_8;

namespace dirwatch {

/// A regex or glob for file names or lines. A name that is UTF-8 is matched as characters and any
/// other as bytes, whatever the locale. Safe to match from several threads at once.
class Pattern {
 public:
  enum class Result : uint8_t { No, Yes, Runaway };

  /// Searches anywhere in the name. Throws if `regex` is not valid PCRE2.
  static Pattern regex(const std::string& regex, bool ignore_case);
  /// Matches the whole name. No wildcard matches a slash, but for `**` as a whole part of a path.
  static Pattern glob(const std::string& glob, bool ignore_case, BraceBudget& budget);

  /// The limit is far more steps than a sane pattern needs for a path, and a few milliseconds at
  /// most.
  Result match(std::string_view name) const { return search(name, 1'000'000); }
  /// A sane pattern may go back over each byte of a long line several times.
  Result match_line(std::string_view line) const { return search(line, 100'000'000); }
  const std::string& text() const { return text_; }

 private:
  using Code = std::shared_ptr<pcre2_real_code_8>;

  struct Failure {
    std::string message;
    size_t offset = 0;
  };

  explicit Pattern(std::string text) : text_(std::move(text)) {}
  std::optional<Failure> add(const std::string& regex, bool ignore_case);
  Result search(std::string_view text, uint32_t most_steps) const;

  std::string text_;
  // A name matches if one of these does.
  std::vector<Code> as_characters_;
  std::vector<Code> as_bytes_;
};

}  // namespace dirwatch
