#include "model/ignore_tree.h"

#include <algorithm>
#include <mutex>

#include "sys/path.h"
#include "sys/text.h"

namespace dirwatch {
namespace {

std::string_view directory_above(std::string_view directory) {
  return sys::directory_prefix(directory.substr(0, directory.size() - 1));
}

/// Whether the path is tracked, or is a directory on the way to one that is.
bool is_tracked(const IgnoreTree::Level& top, std::string_view path, bool is_directory) {
  std::string key = top.ignores_case ? sys::lower_case(path) : std::string(path);
  if (std::ranges::binary_search(top.tracked, key)) return true;
  const auto next = std::ranges::lower_bound(top.tracked, key += '/');
  return is_directory && next != top.tracked.end() && next->starts_with(key);
}

}  // namespace

void IgnoreTree::store(const std::string& directory, Level level) {
  std::erase_if(level.files, [](const File& file) { return file.patterns.empty(); });
  if (level.ignores_case) {
    for (std::string& path : level.tracked) path = sys::lower_case(path);
    std::ranges::sort(level.tracked);
  }
  if (!level.is_top && directory != "/") {
    const std::shared_lock lock(mutex_);
    const std::string_view path = sys::parent_of(directory);
    const auto top = top_of(path);
    level.is_ignored = top != levels_.end() && !top->second.tracked.empty() &&
                       rules_ignore(path, true, top->second.ignores_case);
  }
  const std::lock_guard lock(mutex_);
  if (directory == "/" || level.is_top || level.is_ignored || !level.files.empty()) {
    levels_[directory] = std::move(level);
  } else {
    levels_.erase(directory);
  }
}

void IgnoreTree::forget(const std::string& directory) {
  const std::lock_guard lock(mutex_);
  auto level = levels_.lower_bound(directory);
  while (level != levels_.end() && level->first.starts_with(directory))
    level = levels_.erase(level);
}

bool IgnoreTree::has_own_patterns(std::string_view directory) const {
  const std::shared_lock lock(mutex_);
  const auto level = levels_.find(directory);
  return level != levels_.end() && level->second.has_own_patterns;
}

bool IgnoreTree::is_news(const std::string& unreadable) {
  const std::lock_guard lock(mutex_);
  return unreadable_.insert(unreadable).second;
}

bool IgnoreTree::ignores(std::string_view below, bool is_directory) const {
  if (sys::base_name(below) == kGitDirectoryName) return true;
  const std::shared_lock lock(mutex_);
  const auto top = top_of(below);
  if (top == levels_.end()) return rules_ignore(below, is_directory, false);
  return rules_ignore(below, is_directory, top->second.ignores_case) &&
         !is_tracked(top->second, below.substr(top->first.size()), is_directory);
}

IgnoreTree::Levels::const_iterator IgnoreTree::top_of(std::string_view below) const {
  for (std::string_view directory = sys::directory_prefix(below);;
       directory = directory_above(directory)) {
    const auto level = levels_.find(directory);
    if (directory.size() <= 1 || (level != levels_.end() && level->second.is_top)) return level;
  }
}

bool IgnoreTree::rules_ignore(std::string_view below, bool is_directory, bool ignores_case) const {
  for (std::string_view directory = sys::directory_prefix(below); !directory.empty();
       directory = directory_above(directory)) {
    const auto level = levels_.find(directory);
    if (level == levels_.end()) continue;
    if (level->second.is_ignored) return true;
    const std::string_view path = below.substr(directory.size());
    for (const File& file : level->second.files) {
      const std::optional<bool> verdict =
          file.way_down.empty() ? file.patterns.ignores(path, is_directory, ignores_case)
                                : file.patterns.ignores(file.way_down + std::string(path),
                                                        is_directory, ignores_case);
      if (verdict) return *verdict;
    }
    if (level->second.is_top) break;
  }
  return false;
}

}  // namespace dirwatch
