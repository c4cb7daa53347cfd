#include "model/filter.h"

#include <algorithm>
#include <array>

#include "sys/path.h"
#include "sys/text.h"

namespace dirwatch {

Filter::Filter(const FilterRules& rules, RunawayHandler on_runaway)
    : given_(rules), on_runaway_(std::move(on_runaway)) {
  const auto add_regexes = [&](Rules& to, const auto& regexes, Subject subject) {
    for (const auto& regex : regexes) to.add(Pattern::regex(regex, rules.ignore_case), subject);
  };
  add_regexes(wanted_, rules.patterns, Subject::Name);
  for (const auto& regex : rules.patterns) demands_.push_back("-p " + regex);
  for (const auto& glob : rules.globs) {
    if (glob.starts_with('!')) {
      add_glob(unwanted_, glob.substr(1));
      continue;
    }
    add_glob(wanted_, glob);
    demands_.push_back("-g " + glob);
  }
  add_regexes(wanted_, rules.includes, Subject::PathWithSlash);
  add_regexes(unwanted_, rules.excludes, Subject::PathWithSlash);
  for (const auto& glob : rules.companions) {
    companions_.add(Pattern::glob(glob, false, braces_), Subject::Name);
  }
  for (std::string glob : rules.excluded_directories) {
    while (glob.ends_with('/')) glob.pop_back();
    add_glob(unwanted_directories_, glob);
  }
}

void Filter::Rules::add(Pattern pattern, Subject subject, const std::string& start) {
  by_start[{subject, start.size()}].emplace(start, patterns.size());
  patterns.push_back(std::move(pattern));
}

void Filter::add_glob(Rules& rules, std::string glob) {
  const bool has_slash = glob.find('/') != std::string::npos;
  glob.erase(0, glob.starts_with("./") ? 2 : glob.starts_with('/') ? 1 : 0);
  std::string start = glob.substr(0, glob.find_first_of("*?[{\\"));
  if (given_.ignore_case) start = sys::is_plain(start) ? sys::lower_case(start) : "";
  rules.add(Pattern::glob(glob, given_.ignore_case, braces_),
            has_slash ? Subject::RelativePath : Subject::Name, start);
}

bool Filter::any_matches(const Rules& rules, std::string_view below,
                         std::vector<size_t>* all) const {
  for (const auto& [kind, starts] : rules.by_start) {
    const auto [subject, length] = kind;
    const std::string_view text = subject == Subject::Name           ? sys::base_name(below)
                                  : subject == Subject::RelativePath ? below.substr(1)
                                                                     : below;
    const std::string_view start = text.substr(0, length);
    // A few letters outside ASCII are another case of one in it, as the kelvin sign is of k.
    auto [rule, end] = !given_.ignore_case    ? starts.equal_range(start)
                       : sys::is_plain(start) ? starts.equal_range(sys::lower_case(start))
                                              : std::pair(starts.begin(), starts.end());
    for (; rule != end; ++rule) {
      const Pattern& pattern = rules.patterns[rule->second];
      const Pattern::Result result = pattern.match(text);
      if (result == Pattern::Result::Runaway && on_runaway_) on_runaway_(pattern, text);
      if (result != Pattern::Result::Yes) continue;
      if (all == nullptr) return true;
      all->push_back(rule->second);
    }
  }
  return all != nullptr && !all->empty();
}

std::vector<size_t> Filter::demands_met_by(std::string_view below) const {
  std::vector<size_t> met;
  any_matches(wanted_, below, &met);
  std::erase_if(met, [&](size_t position) { return position >= demands_.size(); });
  return met;
}

bool Filter::matches(std::string_view below) const {
  return (wanted_.patterns.empty() || any_matches(wanted_, below)) &&
         !any_matches(unwanted_, below);
}

bool Filter::selects(std::string_view below) const {
  return (!(given_.ignore_temp && is_temporary(sys::base_name(below))) && matches(below)) ||
         is_companion(below);
}

bool Filter::allows_directory(std::string_view below) const {
  return !(given_.ignore_temp && is_hidden(sys::base_name(below))) &&
         !any_matches(unwanted_directories_, below);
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
