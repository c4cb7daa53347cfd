#include "model/scope.h"

#include <algorithm>

#include "model/own_names.h"
#include "sys/path.h"

namespace dirwatch {

Scope::Scope(std::shared_ptr<const Filter> filter, const std::vector<OwnFile>& own,
             std::string_view real, bool is_file)
    : filter_(std::move(filter)), real_(real), is_file_(is_file) {
  if (filter_->uses_gitignore() && !is_file) ignore_tree_ = std::make_unique<IgnoreTree>();
  const std::string prefix(is_file ? sys::directory_prefix(real) : sys::join(real, ""));
  for (const OwnFile& file : own) {
    if (!sys::is_within(real, file.path)) own_places_.push_back(file);
    if (file.path.starts_with(prefix)) {
      own_.push_back({file.path.substr(prefix.size() - 1), file.suffix});
    }
  }
}

bool Scope::selects_file(std::string_view below) const {
  return !is_own(below) && (is_file_ ? filter_->matches(below) : filter_->selects(below)) &&
         !is_ignored(below, false);
}

bool Scope::selects_directory(std::string_view below) const {
  return !is_own(below) && filter_->allows_directory(below) && filter_->matches(below) &&
         !is_ignored(below, true);
}

bool Scope::enters(std::string_view below) const {
  const auto depth_inside = static_cast<uint64_t>(std::ranges::count(below, '/')) + 1;
  return filter_->reaches(depth_inside) && !is_own(below) && filter_->allows_directory(below) &&
         !is_ignored(below, true);
}

bool Scope::covers(std::string_view below, bool is_directory) const {
  for (size_t slash = below.find('/', 1); slash != std::string_view::npos;
       slash = below.find('/', slash + 1)) {
    if (!enters(below.substr(0, slash))) return false;
  }
  return is_directory ? selects_directory(below) : selects_file(below);
}

bool Scope::is_own_place(std::string_view real) const {
  return std::ranges::any_of(own_places_, [&](const OwnFile& own) {
    return own.suffix ? !label_in(real, own.path, *own.suffix).empty()
                      : sys::is_within(real, own.path);
  });
}

bool Scope::is_own(std::string_view below) const {
  const std::string_view name = sys::base_name(below);
  if (is_partial_name(name) || is_deleted_name(name)) return true;
  return std::ranges::any_of(own_, [&](const OwnFile& own) {
    return own.suffix ? !label_in(below, own.path, *own.suffix).empty() : below == own.path;
  });
}

}  // namespace dirwatch
