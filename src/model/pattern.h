#pragma once

#include <memory>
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

  Result match(std::string_view name) const;
  /// The same for a line of text, which may be far longer, and is one of millions.
  Result match_line(std::string_view line) const;
  const std::string& text() const { return text_; }

 private:
  using Code = std::shared_ptr<pcre2_real_code_8>;

  struct Failure {
    std::string message;
    size_t offset = 0;
  };

  explicit Pattern(std::string text) : text_(std::move(text)) {}
  void add(const std::string& regex, bool ignore_case, Failure& failure);
  static Code compile(const std::string& regex, uint32_t options, Failure& failure);

  std::string text_;
  // A name matches if one of these does.
  std::vector<Code> as_characters_;
  std::vector<Code> as_bytes_;
};

}  // namespace dirwatch
