#pragma once

#include <regex.h>

#include <memory>
#include <string>
#include <vector>

#include "compat/options.h"

namespace dirwatch::compat {

/// Passes a path that matches no exclusion and, if there are inclusions, at least one of them.
/// The expressions are POSIX extended, and match bytes.
class PathFilter {
 public:
  /// Throws if an expression is malformed.
  explicit PathFilter(const std::vector<FilterRule>& rules);

  /// The path is the two parts joined as they are, like "%w%f".
  bool passes(std::string_view watched, std::string_view name) const;

 private:
  struct Free {
    void operator()(regex_t* regex) const;
  };
  using Regex = std::unique_ptr<regex_t, Free>;

  std::vector<Regex> inclusions_;
  std::vector<Regex> exclusions_;
};

}  // namespace dirwatch::compat
