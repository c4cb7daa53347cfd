#pragma once

#include <charconv>
#include <string>
#include <string_view>

#include "sys/path.h"

namespace dirwatch {

/// dirwatch's private names have these around a part of its choosing: for a file that it is still
/// writing, and for a file or directory that it has set aside. None is ever reported or entered.
constexpr std::string_view kPartialPrefix = ".dirwatch-";
constexpr std::string_view kPartialSuffix = ".part";

inline bool is_partial_name(std::string_view name) {
  return name.starts_with(kPartialPrefix) && name.ends_with(kPartialSuffix);
}

/// A file that is deleted while it is open lives on under such a name, on FUSE, NFS, SMB and AFS.
inline bool is_deleted_name(std::string_view name) {
  const auto is_numbered = [name](std::string_view prefix, size_t digits) {
    return name.starts_with(prefix) && name.size() >= prefix.size() + digits &&
           name.find_first_not_of("0123456789abcdefABCDEF", prefix.size()) ==
               std::string_view::npos;
  };
  return name.starts_with('.') && (is_numbered(".fuse_hidden", 16) || is_numbered(".nfs", 16) ||
                                   is_numbered(".__smb", 4) || is_numbered(".__afs", 4));
}

/// How the batch files of `-o events.log` are named: `events_LABEL.log`.
struct RolledNames {
  explicit RolledNames(std::string_view path)
      : directory(sys::parent_of(path)),
        prefix(std::string(sys::base_name(path.substr(0, sys::extension_at(path)))) + '_'),
        suffix(path.substr(sys::extension_at(path))) {}

  std::string path_for(const std::string& label) const {
    return sys::join(directory, prefix + label + suffix);
  }

  std::string directory;
  std::string prefix;
  std::string suffix;
};

/// The batch label that `name` has between `prefix` and `suffix`; empty if it has none.
inline std::string_view label_in(std::string_view name, std::string_view prefix,
                                 std::string_view suffix) {
  constexpr size_t kShortestLabel = 6;
  if (!name.starts_with(prefix)) return {};
  name.remove_prefix(prefix.size());
  if (!name.ends_with(suffix)) return {};
  name.remove_suffix(suffix.size());
  const bool is_label = name.size() >= kShortestLabel &&
                        name.find_first_not_of("0123456789_.") == std::string_view::npos;
  return is_label ? name : std::string_view();
}

/// The highest counted label among the names, or 0.
inline uint64_t highest_label(const std::vector<std::string>& names, std::string_view prefix,
                              std::string_view suffix) {
  constexpr size_t kLongestCounter = 18;
  uint64_t highest = 0;
  for (const std::string& name : names) {
    const std::string_view label = label_in(name, prefix, suffix);
    if (label.size() > kLongestCounter || label.find('_') != std::string_view::npos) continue;
    uint64_t number = 0;
    std::from_chars(label.data(), label.data() + label.size(), number);
    highest = std::max(highest, number);
  }
  return highest;
}

}  // namespace dirwatch
