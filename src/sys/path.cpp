#include "sys/path.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <climits>
#include <cstdlib>
#include <memory>

#include "sys/error.h"

namespace dirwatch::sys {

std::vector<std::string_view> split_path(std::string_view path) {
  std::vector<std::string_view> names = split(path, '/');
  std::erase_if(names, [](std::string_view name) { return name.empty() || name == "."; });
  return names;
}

bool steps_up(std::string_view path) {
  return std::ranges::count(split(path, '/'), "..") > 0;
}

std::string descend(std::string directory, std::string_view way) {
  for (const std::string_view name : split_path(way)) directory = join(directory, name);
  return directory;
}

std::string absolute_path(std::string_view typed) {
  std::string whole(typed);
  if (!typed.starts_with('/')) {
    // This spells the working directory as the shell does, in $PWD.
    const std::unique_ptr<char, decltype(&std::free)> here(::get_current_dir_name(), &std::free);
    if (!here) throw_errno("cannot find the working directory, to which {} is relative", typed);
    whole = join(here.get(), typed);
  }
  std::string path = "/";
  for (const std::string_view name : split_path(whole)) {
    if (name != "..") {
      path = join(path, name);
      continue;
    }
    if (!read_link(path).empty()) path = real_path(path);
    path.resize(parent_of(path).size());
  }
  return path;
}

std::string parse_path(std::string_view text) {
  if (text.empty()) throw Error("a path cannot be empty");
  std::string path = text.size() < PATH_MAX ? absolute_path(text) : std::string(text);
  if (path.size() >= PATH_MAX) {
    throw Error("the path {:.40}... is longer than PATH_MAX ({} bytes)", path, PATH_MAX);
  }
  return path;
}

std::string real_path(const std::string& path) {
  for (std::string head = path;; head.resize(parent_of(head).size())) {
    std::array<char, PATH_MAX> real;
    const char* found = ::realpath(head.c_str(), real.data());
    if (found || head == "/") return descend(found ? found : head, path.substr(head.size()));
  }
}

std::string read_link(const std::string& path, int directory) {
  std::array<char, PATH_MAX> target;
  const ssize_t size = ::readlinkat(directory, path.c_str(), target.data(), target.size());
  return {target.data(), static_cast<size_t>(std::max<ssize_t>(size, 0))};
}

}  // namespace dirwatch::sys
