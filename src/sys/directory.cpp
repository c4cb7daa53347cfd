#include "sys/directory.h"

#include <dirent.h>
#include <fcntl.h>
#include <unistd.h>

#include <array>

#include "sys/error.h"

namespace dirwatch::sys {

Fd open_directory(const std::string& path, Follow follow) {
  return open_file(path, O_RDONLY | O_DIRECTORY | (follow == Follow::Yes ? 0 : O_NOFOLLOW));
}

int read_directory(int directory, const NameVisitor& visit) {
  alignas(dirent64) std::array<char, size_t{32} * 1024> buffer;
  // btrfs lists no name that is newer than the open or the last rewind. A directory is watched
  // between its open and this, so without a rewind such a name would have no event either.
  ::lseek(directory, 0, SEEK_SET);
  for (;;) {
    const ssize_t size = ::getdents64(directory, buffer.data(), buffer.size());
    if (size <= 0) return size == 0 ? 0 : errno;
    for (const char* at = buffer.data(); at < buffer.data() + size;) {
      const auto* entry = reinterpret_cast<const dirent64*>(at);
      const std::string_view name = entry->d_name;
      at += entry->d_reclen;
      if (name == "." || name == "..") continue;
      visit(name, entry->d_type == DT_UNKNOWN ? std::nullopt
                                              : std::optional(type_of(DTTOIF(entry->d_type))));
    }
  }
}

std::vector<std::string> names_in(const std::string& path) {
  std::vector<std::string> names;
  read_directory(open_directory(path, Follow::Yes).get(),
                 [&](std::string_view name, std::optional<FileType>) { names.emplace_back(name); });
  return names;
}

void sync_directory(const std::string& path) {
  // A directory that may be written but not read cannot be opened for this. Some network file
  // systems have no such operation, and need none.
  const Fd directory = open_directory(path, Follow::Yes);
  if (directory && ::fsync(directory.get()) != 0 && errno != EINVAL) {
    throw_errno("cannot write in {}", path);
  }
}

}  // namespace dirwatch::sys
