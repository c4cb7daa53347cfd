#pragma once

#include <fcntl.h>

#include <string>
#include <string_view>
#include <vector>

namespace dirwatch::sys {

// Paths here are absolute and clean: no ".", no "..", no doubled or trailing slash.

inline std::string_view base_name(std::string_view path) {
  return path.substr(path.rfind('/') + 1);
}

/// The directory part, with the slash that ends it.
inline std::string_view directory_prefix(std::string_view path) {
  return path.substr(0, path.rfind('/') + 1);
}

inline std::string_view parent_of(std::string_view path) {
  return path.substr(0, std::max<size_t>(path.rfind('/'), 1));
}

inline std::string join(std::string_view directory, std::string_view name) {
  return std::string(directory).append(directory.ends_with('/') ? "" : "/").append(name);
}

/// Whether `path` is `directory` or lies below it.
inline bool is_within(std::string_view path, std::string_view directory) {
  return path.starts_with(directory) &&
         (path.size() == directory.size() || directory == "/" || path[directory.size()] == '/');
}

/// Where the last extension of `path` starts, at its dot; the path's size if it has none.
/// A name's leading dot starts no extension.
inline size_t extension_at(std::string_view path) {
  const size_t dot = path.rfind('.');
  return dot != std::string_view::npos && dot > directory_prefix(path).size() ? dot : path.size();
}

/// The names between the slashes, less the empty ones and ".".
std::vector<std::string_view> split_path(std::string_view path);

/// Whether one of those is "..".
bool steps_up(std::string_view path);
/// `directory` with each of the names of `way` joined to it.
std::string descend(std::string directory, std::string_view way);

/// Makes what a user typed absolute and clean. Symlinks stay, unless a ".." steps out of one.
std::string absolute_path(std::string_view typed);
/// The same, but throws for a path that is empty or too long.
std::string parse_path(std::string_view text);

/// `path` with the symlinks resolved in as much of it as exists.
std::string real_path(const std::string& path);

/// The target of a symlink; empty if `path` is not one.
std::string read_link(const std::string& path, int directory = AT_FDCWD);

}  // namespace dirwatch::sys
