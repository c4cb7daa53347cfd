#include "model/filter.h"

#include <algorithm>
#include <array>

#include "sys/path.h"
#include "sys/text.h"

namespace dirwatch {

Filter::Filter(const FilterRules& rules, RunawayHandler on_runaway)
    : ignore_case_(rules.ignore_case),
      ignore_temp_(rules.ignore_temp),
      gitignore_(rules.gitignore),
      max_depth_(rules.max_depth),
      on_runaway_(std::move(on_runaway)) {
  for (const auto& regex : rules.patterns) {
    wanted_.push_back({Pattern::regex(regex, ignore_case_), Subject::Name});
    demands_.push_back("-p " + regex);
  }
  for (const auto& glob : rules.globs) {
    if (glob.starts_with('!')) {
      unwanted_.push_back(glob_rule(glob.substr(1)));
      continue;
    }
    wanted_.push_back(glob_rule(glob));
    demands_.push_back("-g " + glob);
  }
  for (const auto& regex : rules.includes) {
    wanted_.push_back({Pattern::regex(regex, ignore_case_), Subject::PathWithSlash});
  }
  for (const auto& regex : rules.excludes) {
    unwanted_.push_back({Pattern::regex(regex, ignore_case_), Subject::PathWithSlash});
  }
  for (const auto& glob : rules.companions) {
    companions_.push_back({Pattern::glob(glob, false), Subject::Name});
  }
  for (std::string glob : rules.excluded_directories) {
    while (glob.ends_with('/')) glob.pop_back();
    unwanted_directories_.push_back(glob_rule(glob));
  }
}

bool Filter::matches(std::string_view below) const {
  return (wanted_.empty() || any_matches(wanted_, below)) && !any_matches(unwanted_, below);
}

bool Filter::selects(std::string_view below) const {
  return (!(ignore_temp_ && is_temporary(sys::base_name(below))) && matches(below)) ||
         is_companion(below);
}

bool Filter::allows_directory(std::string_view below) const {
  return !(ignore_temp_ && is_hidden(sys::base_name(below))) &&
         !any_matches(unwanted_directories_, below);
}

Filter::Rule Filter::glob_rule(std::string glob) const {
  const bool has_slash = glob.find('/') != std::string::npos;
  glob.erase(0, glob.starts_with("./") ? 2 : glob.starts_with('/') ? 1 : 0);
  return {Pattern::glob(glob, ignore_case_), has_slash ? Subject::RelativePath : Subject::Name};
}

bool Filter::matches(const Rule& rule, std::string_view below) const {
  const std::string_view subject = rule.subject == Subject::Name           ? sys::base_name(below)
                                   : rule.subject == Subject::RelativePath ? below.substr(1)
                                                                           : below;
  const Pattern::Result result = rule.pattern.match(subject);
  if (result == Pattern::Result::Runaway && on_runaway_) on_runaway_(rule.pattern, subject);
  return result == Pattern::Result::Yes;
}

bool Filter::any_matches(const std::vector<Rule>& rules, std::string_view below) const {
  return std::ranges::any_of(rules, [&](const Rule& rule) { return matches(rule, below); });
}

/// A Synology server keeps its thumbnails in @eaDir.
bool Filter::is_hidden(std::string_view name) {
  return name.starts_with('.') || name == "@eaDir";
}

bool Filter::is_temporary(std::string_view name) {
  constexpr auto kExtensions = std::to_array<std::string_view>(
      {".tmp", ".part", ".partial", ".filepart", ".crdownload", ".swp", ".!qb"});
  if (is_hidden(name) || name.starts_with("~$") || name.ends_with('~')) return true;
  const std::string lower = sys::lower_case(name);
  return lower == "thumbs.db" || lower == "desktop.ini" ||
         std::ranges::count(kExtensions, std::string_view(lower).substr(sys::extension_at(name))) >
             0;
}

}  // namespace dirwatch
