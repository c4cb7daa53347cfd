#pragma once

#include <map>

#include "watch/tree/tree.h"

namespace dirwatch {

/// The files whose delivery has failed and that are still in place. A new mode or owner may be the
/// cure, so for these alone it is a change.
class FailedFiles {
 public:
  void add(const Change& file) { by_directory_[prefix_of(file.path)][name_of(file.path)] = file; }

  void erase(std::string_view path) {
    if (by_directory_.empty()) return;
    const auto found = by_directory_.find(prefix_of(path));
    if (found == by_directory_.end()) return;
    found->second.erase(name_of(path));
    if (found->second.empty()) by_directory_.erase(found);
  }

  /// `prefix` is a directory's path, ending in a slash.
  std::vector<std::string> names_in(const std::string& prefix) const {
    std::vector<std::string> names;
    if (const auto found = by_directory_.find(prefix); found != by_directory_.end()) {
      for (const auto& [name, file] : found->second) names.push_back(name);
    }
    return names;
  }

  /// If the file has failed and `info` shows another mode or owner, takes out what it failed as.
  std::optional<Change> take_if_mended(std::string_view path, const sys::FileInfo& info) {
    const auto directory = by_directory_.find(prefix_of(path));
    if (directory == by_directory_.end() || info.error != 0) return std::nullopt;
    const auto found = directory->second.find(name_of(path));
    if (found == directory->second.end() || found->second.access == info.access())
      return std::nullopt;
    Change file = std::move(found->second);
    erase(path);
    return file;
  }

 private:
  static std::string prefix_of(std::string_view path) {
    return std::string(sys::directory_prefix(path));
  }
  static std::string name_of(std::string_view path) { return std::string(sys::base_name(path)); }

  std::map<std::string, std::map<std::string, Change>> by_directory_;
};

}  // namespace dirwatch
