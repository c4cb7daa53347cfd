#include "watch/conditions.h"

#include <algorithm>
#include <numeric>

#include "sys/error.h"

namespace dirwatch {
namespace {

/// Visits a subtree until `is_so` holds for a directory, and returns whether it did.
template <typename Predicate>
bool any_directory(Directory& top, Predicate is_so) {
  for (std::vector<Directory*> stack{&top}; !stack.empty();) {
    Directory& directory = *stack.back();
    stack.pop_back();
    if (is_so(directory)) return true;
    for (const auto& [name, child] : directory.children) stack.push_back(child.get());
  }
  return false;
}

/// The tree keeps the files of a directory that cannot be seen, but they prove nothing.
bool is_in_sight(const Directory& directory) {
  return directory.device != 0 && directory.error == 0 && !directory.mount_gone;
}

}  // namespace

Shortfall ConditionCheck::run(Until until, bool asks_leases) {
  const std::vector<std::string>& demands = context_.options.filter->demands();
  asks_leases_ = asks_leases;
  shortfall_ = {.paths = tree_.roots().size()};
  unmet_.resize(until == Until::Ready ? demands.size() : 0);
  std::iota(unmet_.begin(), unmet_.end(), size_t{0});
  for (auto& [id, root] : tree_.roots()) {
    ++cost_;
    if (is_met(until, root)) ++shortfall_.paths_met;
  }
  for (const size_t demand : unmet_) lacks(demands[demand], "matches no finished file");
  return std::move(shortfall_);
}

bool ConditionCheck::is_met(Until until, Root& root) {
  const Location& location = root.location;
  if (root.phase == Root::Phase::Unlocated) return lacks(root.path, "has not been looked at");
  // Some programs lock with a symlink that leads nowhere. That neither exists nor is gone.
  if (location.is_dangling) return lacks(root.path, "is a symlink that leads nowhere");
  if (until == Until::Gone && sys::is_absent(location.error)) return true;
  if (!root.found()) return lacks_sight(root.path, location.error);
  if (until == Until::Exists) return true;
  if (until == Until::Gone) return lacks(root.path, "still exists");
  if (location.is_special) {
    shortfall_.exists_would_do = until == Until::Ready;
    return lacks(root.path, "is not a regular file or a directory");
  }
  if (root.phase == Root::Phase::Located) return lacks(root.path, "is still being scanned");
  return until == Until::Ready ? is_ready(root) : is_empty(root);
}

bool ConditionCheck::is_ready(Root& root) {
  bool has_file = false;
  open_file_.clear();
  any_directory(root.top, [&](Directory& directory) {
    ++cost_;
    return is_in_sight(directory) &&
           std::ranges::any_of(directory.files, [&](const FileEntry& entry) {
             ++cost_;
             const std::string path = directory.path(entry);
             const auto meets = [&](size_t demand) {
               return context_.options.filter->meets(demand, root.below(path));
             };
             if ((has_file && std::ranges::none_of(unmet_, meets)) ||
                 !is_finished(directory, entry)) {
               return false;
             }
             has_file = true;
             std::erase_if(unmet_, meets);
             return unmet_.empty();
           });
  });
  if (has_file) return true;
  if (root.top.error != 0) return lacks_sight(root.path, root.top.error);
  const Obstacle obstacle = shortfall_.obstacles.size() < limit_ ? why_not_ready(root) : Obstacle{};
  return lacks(obstacle.subject, obstacle.reason);
}

bool ConditionCheck::is_finished(Directory& directory, const FileEntry& entry) {
  const std::string_view name = directory.files.name(entry);
  if (entry.type == FileType::Directory || !entry.announced || !entry.current ||
      !entry.stamp.known() || !reporter_.why_unwanted(entry, context_.wall_time).empty() ||
      pending_.find(directory, name) != nullptr || reporter_.is_companion(directory, name)) {
    return false;
  }
  if (!asks_leases_ || !pending_.has_writer(directory, directory.path(entry))) return true;
  open_file_ = directory.path(entry);
  return false;
}

/// Names a file that could have done, if there is one.
Obstacle ConditionCheck::why_not_ready(Root& root) {
  Obstacle obstacle{open_file_, std::string(kOpenForWriting)};
  const auto explains = [&](Directory& directory) {
    if (const std::optional<Obstacle> held = pending_.obstacle_in(directory)) obstacle = *held;
    return !obstacle.subject.empty();
  };
  if (!open_file_.empty() || any_directory(root.top, explains)) {
    shortfall_.exists_would_do |= root.is_file && obstacle.reason != kYoungerThanSettle;
    return obstacle;
  }
  obstacle = {root.path, root.is_file ? "is not selected" : "has no selected file"};
  WallTime newest = WallTime::min();
  any_directory(root.top, [&](Directory& directory) {
    for (const FileEntry& entry : directory.files) {
      const std::string_view reason = reporter_.why_unwanted(entry, context_.wall_time);
      if (reason.empty() || entry.stamp.mtime <= newest) continue;
      newest = entry.stamp.mtime;
      obstacle = {directory.path(entry), std::string(reason)};
    }
    return false;
  });
  return obstacle;
}

bool ConditionCheck::is_empty(Root& root) {
  return !any_directory(root.top, [&](Directory& directory) {
    ++cost_;
    if (!is_in_sight(directory)) return !lacks_sight(directory.shown_path(), directory.error);
    if (const std::optional<Obstacle> held = pending_.obstacle_in(directory)) {
      return !lacks(held->subject, held->reason);
    }
    // An entry that is current and was never announced is too small or too old to be selected.
    const auto file = std::ranges::find_if(directory.files, [&](const FileEntry& entry) {
      ++cost_;
      return entry.type != FileType::Directory &&
             (entry.announced || (!entry.current && entry.stamp.known())) &&
             !reporter_.is_companion(directory, directory.files.name(entry));
    });
    return file != directory.files.end() && !lacks(directory.path(*file), "is still there");
  });
}

bool ConditionCheck::lacks(const std::string& subject, std::string_view reason) {
  if (shortfall_.lacking++ < limit_) shortfall_.obstacles.push_back({subject, std::string(reason)});
  return false;
}

bool ConditionCheck::lacks_sight(const std::string& path, int error) {
  if (sys::is_absent(error)) return lacks(path, "does not exist");
  return lacks(path, error == 0 ? "cannot be seen" : "cannot be read: " + sys::describe(error));
}

}  // namespace dirwatch
