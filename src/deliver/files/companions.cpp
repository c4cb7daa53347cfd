#include "deliver/files/companions.h"

#include "sys/error.h"

namespace dirwatch::deliver {
namespace {

std::string escaped(std::string_view literal) {
  std::string glob;
  for (const char c : literal) {
    if (std::string_view("\\*?[{").find(c) != std::string_view::npos) glob += '\\';
    glob += c;
  }
  return glob;
}

}  // namespace

/// No name has a NUL, so in the result for a file that is called so, it marks that file's part.
Companions::Rule::Rule(std::string_view option, const std::string& text, bool ignores_case)
    : ignores_case(ignores_case), text(text), name(text) {
  const std::string sample = name.expand({.below_at = 3, .path = {"/\0/\0", 4}});
  if (sys::steps_up(text))
    throw sys::Error("{}: '{}' leads outside the file's folder", option, text);
  const std::string_view last = sys::base_name(sample);
  prefix = last.substr(0, last.find('\0'));
  if (prefix.size() < last.size()) suffix = last.substr(last.rfind('\0') + 1);
  if (prefix.empty() && suffix.value_or("").empty()) {
    throw sys::Error("{}: '{}' would take every name for a companion; try '{{}}.done'", option,
                     text);
  }

  const std::string typed = name.expand({.below_at = 3, .path = {"/\0/\0.\1", 6}});
  if (text.starts_with("{}/") ||
      (!suffix && sample.starts_with('/') && !text.starts_with("{//}"))) {
    bond = Bond::Fixed;
  } else if (!suffix) {
    bond = Bond::Marker;
  } else if (sys::base_name(typed).find('\1') == std::string_view::npos) {
    bond = Bond::Shared;
  }
}

Change Companions::Rule::name_for(const Change& file) const {
  const std::string_view top = sys::parent_of(std::string_view(file.path).substr(0, file.below_at));
  std::string expanded = name.expand(file);
  if (!expanded.starts_with('/')) {
    expanded = sys::join(text.starts_with("{rel}") ? top : file.directory(), expanded);
  }
  std::string path = sys::descend("/", expanded);
  if (sys::steps_up(expanded) || !sys::is_within(path, top) || path == top) {
    throw sys::Error("its companion {} is outside {}", expanded, top);
  }
  return {.file_system = file.file_system,
          .may_probe = file.may_probe,
          .is_guess = true,
          .below_at = file.below_at,
          .path = std::move(path)};
}

Companions::Companions(const SetOptions& options) : withs_(options.with.size()) {
  const bool ignores_case = options.filter->ignores_case();
  for (const std::string& it : options.with) rules_.emplace_back("--with", it, ignores_case);
  for (const std::string& it : options.without) rules_.emplace_back("--without", it, ignores_case);
}

std::vector<Companions::Companion> Companions::named(std::span<const Rule> rules,
                                                     const Change& file) {
  std::vector<Companion> companions;
  for (uint32_t number = 1; number <= rules.size(); ++number) {
    const Rule& rule = rules[number - 1];
    const bool is_inside = rule.text.starts_with("{}/");
    if (is_inside && file.type != FileType::Directory) continue;
    Change companion = rule.name_for(file);
    const auto is_same = [&](const Companion& it) { return it.file.path == companion.path; };
    if (companion.path == file.path || std::ranges::any_of(companions, is_same)) continue;
    companions.push_back({std::move(companion), number, rule.bond});
  }
  return companions;
}

Change Companions::numbered(const Change& file, uint32_t number, std::string_view like) const {
  if (number == 0) return file;
  const Rule& rule = rules_.at(number - 1);
  Change companion = rule.name_for(file);
  if (rule.fits(like) && rule.fits(companion.name())) rule.respell(companion.path, like);
  return companion;
}

bool Companions::Rule::fits(std::string_view base) const {
  const auto is_same = [this](std::string_view one, std::string_view other) {
    return ignores_case ? sys::lower_case(one) == sys::lower_case(other) : one == other;
  };
  if (!suffix) return is_same(base, prefix);
  return base.size() > prefix.size() + suffix->size() &&
         is_same(base.substr(0, prefix.size()), prefix) &&
         is_same(base.substr(base.size() - suffix->size()), *suffix);
}

void Companions::Rule::respell(std::string& path, std::string_view like) const {
  const size_t tail = suffix ? suffix->size() : 0;
  path.replace(path.size() - sys::base_name(path).size(), prefix.size(), like, 0, prefix.size());
  path.replace(path.size() - tail, tail, like.substr(like.size() - tail));
}

std::string Companions::as_in_template(std::string path) const {
  for (const Rule& rule : rules_) {
    if (!rule.ignores_case || !rule.fits(sys::base_name(path))) continue;
    rule.respell(path, rule.prefix + rule.suffix.value_or(""));
    break;
  }
  return path;
}

bool Companions::fit(std::string_view name) const {
  return std::ranges::any_of(rules_, [name](const Rule& rule) { return rule.fits(name); });
}

bool Companions::fit_per_file(std::string_view name) const {
  const auto fits = [name](const Rule& rule) { return rule.suffix && rule.fits(name); };
  return std::ranges::any_of(with_rules(), fits);
}

std::vector<std::string> Companions::globs() const {
  std::vector<std::string> globs;
  globs.reserve(rules_.size());
  for (const Rule& rule : rules_) {
    globs.push_back(escaped(rule.prefix) + (rule.suffix ? "?*" + escaped(*rule.suffix) : ""));
  }
  return globs;
}

}  // namespace dirwatch::deliver
