#include "sys/readable.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>

#include "sys/path_walk.h"

namespace dirwatch::sys {

Fd open_if_readable_by(std::span<const uint32_t> users, const std::string& path, Follow follow,
                       const std::string& home) {
  const std::string real = follow == Follow::Yes
                               ? real_path(path)
                               : join(real_path(std::string(parent_of(path))), base_name(path));
  const size_t given = is_within(real, home) ? split_path(home).size() : 0;
  size_t depth = 0;
  const auto open = [&](const Fd& directory, const std::string& name, int flags) {
    Fd step = open_at(directory, name, flags);
    if (!step || ++depth <= given) return step;
    const FileInfo info = stat_fd(step.get());
    const uint32_t open_to_all =
        info.type == FileType::Directory ? S_IXGRP | S_IXOTH : S_IRGRP | S_IROTH;
    const auto may_pass = [&](uint32_t user) {
      return user == info.owner || (info.permissions & open_to_all) == open_to_all;
    };
    if (std::ranges::all_of(users, may_pass)) return step;
    errno = EPERM;
    return Fd();
  };
  const Fd directory = open_stepwise(open_file("/", O_PATH), parent_of(real), open);
  return directory ? open(directory, std::string(base_name(real)), O_PATH | O_NOFOLLOW) : Fd();
}

}  // namespace dirwatch::sys
