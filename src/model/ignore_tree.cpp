#include "model/ignore_tree.h"

#include <mutex>

#include "sys/path.h"

namespace dirwatch {

void IgnoreTree::store(const std::string& directory, Level level) {
  std::erase_if(level.files, [](const File& file) { return file.patterns.empty(); });
  const std::lock_guard lock(mutex_);
  if (level.is_top || !level.files.empty()) {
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
  for (std::string_view directory = sys::directory_prefix(below); !directory.empty();
       directory = sys::directory_prefix(directory.substr(0, directory.size() - 1))) {
    const auto level = levels_.find(directory);
    if (level == levels_.end()) continue;
    const std::string_view path = below.substr(directory.size());
    for (const File& file : level->second.files) {
      const std::optional<bool> verdict =
          file.way_down.empty()
              ? file.patterns.ignores(path, is_directory)
              : file.patterns.ignores(file.way_down + std::string(path), is_directory);
      if (verdict) return *verdict;
    }
    if (level->second.is_top) break;
  }
  return false;
}

}  // namespace dirwatch
