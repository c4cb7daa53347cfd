#pragma once

#include <regex.h>

#include <memory>
#include <string_view>
#include <vector>

namespace dirwatch::compat {

/// Passes a path that matches no exclusion and, if there are inclusions, at least one of them.
/// The expressions are POSIX extended, and match bytes.
class PathFilter {
 public:
  /// `flags` are further ones for regcomp(3). Throws if the expression is malformed.
  void add(const char* expression, bool includes, int flags);
  /// The path is the two parts joined as they are, like "%w%f".
  bool passes(std::string_view watched, std::string_view name) const;

 private:
  std::vector<std::shared_ptr<regex_t>> inclusions_;
  std::vector<std::shared_ptr<regex_t>> exclusions_;
};

}  // namespace dirwatch::compat
