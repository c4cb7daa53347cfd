#include "compat/path_filter.h"

#include <algorithm>

#include "sys/error.h"

namespace dirwatch::compat {

void PathFilter::Free::operator()(regex_t* regex) const {
  ::regfree(regex);
  delete regex;
}

PathFilter::PathFilter(const std::vector<FilterRule>& rules) {
  for (const FilterRule& rule : rules) {
    auto regex = std::make_unique<regex_t>();
    const int flags = REG_EXTENDED | REG_NOSUB | (rule.ignores_case ? REG_ICASE : 0);
    if (::regcomp(regex.get(), rule.regex.c_str(), flags) != 0) {
      throw sys::Error("Error in `{}' regular expression.", rule.includes ? "include" : "exclude");
    }
    Regex compiled(regex.release());
    (rule.includes ? inclusions_ : exclusions_).push_back(std::move(compiled));
  }
}

bool PathFilter::passes(std::string_view watched, std::string_view name) const {
  if (inclusions_.empty() && exclusions_.empty()) return true;
  const std::string path = std::string(watched).append(name);
  const auto matches = [&](const Regex& regex) {
    return ::regexec(regex.get(), path.c_str(), 0, nullptr, 0) == 0;
  };
  return std::ranges::none_of(exclusions_, matches) &&
         (inclusions_.empty() || std::ranges::any_of(inclusions_, matches));
}

}  // namespace dirwatch::compat
