#include "sys/fanotify.h"

#include <fcntl.h>
#include <sys/vfs.h>

#include <array>
#include <cstring>

#include "sys/capabilities.h"
#include "sys/error.h"

namespace dirwatch::sys {
namespace {

constexpr size_t kLongestFanotifyEvent = 1024;
/// AT_HANDLE_FID, of Linux 6.5: a handle that only has to tell files apart. overlayfs has no other.
constexpr int kHandleAsId = 0x200;

template <typename Struct>
Struct struct_at(std::string_view bytes) {
  Struct value{};
  std::memcpy(&value, bytes.data(), sizeof value);
  return value;
}

}  // namespace

/// A group without privilege would be told no pids. Asking for unlimited marks has it refused.
Fanotify::Fanotify()
    : fd_(::fanotify_init(FAN_CLOEXEC | FAN_NONBLOCK | FAN_UNLIMITED_MARKS | FAN_REPORT_DFID_NAME,
                          O_RDONLY)) {
  if (!fd_ && errno == EPERM) {
    throw Error("--who {}", is_in_user_namespace() ? "cannot work in a user namespace"
                            : ::geteuid() == 0     ? "needs CAP_SYS_ADMIN, which root lacks here"
                                                   : "needs root, or CAP_SYS_ADMIN");
  }
  if (!fd_ && (errno == EINVAL || errno == ENOSYS)) {
    throw Error("--who needs a kernel whose fanotify reports names (Linux 5.9 or later)");
  }
  if (!fd_) throw_errno("--who cannot use fanotify");
}

/// A mark on the file system is in place before any new directory is. Only overlayfs and btrfs
/// subvolumes, which refuse that, need a mark on each.
std::optional<std::string> Fanotify::mark(const std::string& directory, uint64_t mask) {
  const char* path = directory.c_str();
  alignas(file_handle) std::array<char, sizeof(file_handle) + MAX_HANDLE_SZ> bytes{};
  auto* handle = reinterpret_cast<file_handle*>(bytes.data());
  handle->handle_bytes = MAX_HANDLE_SZ;
  const auto get_handle = [&](int flags) {
    int mount = 0;
    return ::name_to_handle_at(AT_FDCWD, path, handle, &mount, AT_SYMLINK_FOLLOW | flags) == 0;
  };
  const auto add_mark = [&](unsigned flags) {
    return ::fanotify_mark(fd(), FAN_MARK_ADD | flags, mask | FAN_EVENT_ON_CHILD, AT_FDCWD, path) ==
           0;
  };
  struct statfs info {};
  if (!(add_mark(FAN_MARK_FILESYSTEM) || add_mark(FAN_MARK_INODE)) ||
      !(get_handle(kHandleAsId) || get_handle(0)) || ::statfs(path, &info) != 0) {
    return std::nullopt;
  }
  return std::string(reinterpret_cast<const char*>(&info.f_fsid), sizeof info.f_fsid)
      .append(bytes.data(), sizeof(file_handle) + handle->handle_bytes);
}

/// An event is its metadata, a header, the id, the handle and the name. A read that leaves room
/// has emptied the queue.
void Fanotify::read(const std::function<void(const FanotifyEvent&)>& visit) {
  std::array<char, size_t{64} * 1024> buffer;
  for (bool was_full = true; was_full;) {
    const ssize_t size = ::read(fd(), buffer.data(), buffer.size());
    std::string_view rest(buffer.data(), size < 0 ? 0 : static_cast<size_t>(size));
    was_full = rest.size() + kLongestFanotifyEvent > buffer.size();
    while (!rest.empty()) {
      const auto metadata = struct_at<fanotify_event_metadata>(rest);
      FanotifyEvent event{metadata.mask, metadata.pid};
      if (metadata.event_len > metadata.metadata_len) {
        const std::string_view id =
            rest.substr(metadata.metadata_len + sizeof(fanotify_event_info_header));
        const auto handle_bytes = struct_at<uint32_t>(id.substr(sizeof(fsid_t)));
        event.directory = id.substr(0, sizeof(fsid_t) + sizeof(file_handle) + handle_bytes);
        event.name = &id[event.directory.size()];
      }
      visit(event);
      rest.remove_prefix(metadata.event_len);
    }
  }
}

}  // namespace dirwatch::sys
