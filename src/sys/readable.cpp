#include "sys/readable.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>

#include "sys/fd.h"
#include "sys/path_walk.h"

namespace dirwatch::sys {

FileText read_if_readable_by(std::span<const uint32_t> users, const std::string& path,
                             Follow follow, const std::string& home, size_t limit) {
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
  if (!directory) return {errno};
  // Opening a device can have effects. The files in /proc have no size, and their mode does not say
  // who may read them.
  const auto has_text = [](const FileInfo& it) { return it.type == FileType::File && it.size > 0; };
  const std::string name(base_name(real));
  if (const FileInfo info = stat_at(directory.get(), name.c_str(), Follow::No); !has_text(info))
    return {info.error};
  const Fd file = open(directory, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK);
  if (!file) return {errno};
  return has_text(stat_fd(file.get())) ? read_all(file, limit) : FileText{};
}

}  // namespace dirwatch::sys
