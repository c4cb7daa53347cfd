#pragma once

#include <regex.h>

#include <algorithm>
#include <memory>
#include <string_view>
#include <vector>

#include "sys/error.h"

namespace dirwatch::compat {

/// Passes a path that matches no exclusion and, if there are inclusions, at least one of them.
/// The expressions are POSIX extended, and match bytes.
class PathFilter {
 public:
  /// `flags` are further ones for regcomp(3). Throws if the expression is malformed.
  void add(const char* expression, bool includes, int flags) {
    auto regex = std::make_unique<regex_t>();
    if (::regcomp(regex.get(), expression, REG_EXTENDED | REG_NOSUB | flags) != 0) {
      throw sys::Error("Error in `{}' regular expression.", includes ? "include" : "exclude");
    }
    (includes ? inclusions_ : exclusions_).emplace_back(regex.release(), [](regex_t* it) {
      ::regfree(it);
      delete it;
    });
  }

  /// The path is the two parts joined as they are, like "%w%f".
  bool passes(std::string_view watched, std::string_view name) const {
    if (inclusions_.empty() && exclusions_.empty()) return true;
    const std::string path = std::string(watched).append(name);
    const auto matches = [&](const std::shared_ptr<regex_t>& regex) {
      return ::regexec(regex.get(), path.c_str(), 0, nullptr, 0) == 0;
    };
    return std::ranges::none_of(exclusions_, matches) &&
           (inclusions_.empty() || std::ranges::any_of(inclusions_, matches));
  }

 private:
  std::vector<std::shared_ptr<regex_t>> inclusions_;
  std::vector<std::shared_ptr<regex_t>> exclusions_;
};

}  // namespace dirwatch::compat
