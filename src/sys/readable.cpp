#include "sys/readable.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>

#include "sys/path.h"

namespace dirwatch::sys {

Fd open_if_readable_by(std::span<const uint32_t> users, const std::string& path, Follow follow,
                       const std::string& home) {
  const std::string real = follow == Follow::Yes
                               ? real_path(path)
                               : join(real_path(std::string(parent_of(path))), base_name(path));
  const size_t given = is_within(real, home) ? split_path(home).size() : 0;
  // The users may swap names meanwhile, so each step is checked on its descriptor.
  Fd step = open_file("/", O_PATH);
  size_t depth = 0;
  for (const std::string_view name : split_path(real)) {
    step = Fd(::openat(step.get(), std::string(name).c_str(), O_PATH | O_NOFOLLOW | O_CLOEXEC));
    if (!step) break;
    const FileInfo info = stat_fd(step.get());
    const uint32_t open_to_all =
        info.type == FileType::Directory ? S_IXGRP | S_IXOTH : S_IRGRP | S_IROTH;
    const auto may_pass = [&](uint32_t user) {
      return user == info.owner || (info.permissions & open_to_all) == open_to_all;
    };
    if (++depth > given && !std::ranges::all_of(users, may_pass)) {
      errno = EPERM;
      return {};
    }
  }
  return step;
}

}  // namespace dirwatch::sys
