#include "deliver/files/source.h"

#include <fcntl.h>
#include <sys/sendfile.h>
#include <sys/stat.h>

#include <array>

#include "sys/error.h"

namespace dirwatch {
namespace {

/// A cancelled copy ends after this much at most.
constexpr size_t kCopyStep = size_t{16} << 20U;

void copy_content(const Event& file, int from, const Partial& copy, const Worker& worker) {
  // copy_file_range(2) can share blocks or copy on the server, but refuses most pairs of mounts.
  bool by_range = true;
  while (!worker.cancelled()) {
    const ssize_t copied = by_range
                               ? ::copy_file_range(from, nullptr, copy.fd(), nullptr, kCopyStep, 0)
                               : ::sendfile(copy.fd(), from, nullptr, kCopyStep);
    if (copied > 0 || std::exchange(by_range, false)) continue;
    if (copied == 0) return;
    sys::throw_errno("cannot copy {} to {}", file.name(), sys::parent_of(copy.path()));
  }
  throw sys::Error("the copy was cancelled");
}

}  // namespace

sys::Probe look_at(const Event& file) {
  if (file.may_probe) return sys::probe_writer(file.path, file.follow());
  const sys::FileInfo info = sys::stat_path(file.path, file.follow());
  return {info.type == FileType::File ? sys::Writer::Unknown : sys::Writer::None, info};
}

Condition condition_of(const Event& file) {
  const sys::Probe probe = look_at(file);
  if (sys::is_absent(probe.info.error)) return Condition::Gone;
  const bool same = file.stamp.same_version(Stamp::of(probe.info, file.file_system));
  return same && probe.writer != sys::Writer::Present ? Condition::Same : Condition::Changed;
}

sys::Fd open_source(const Event& file) {
  if (file.type == FileType::Symlink) throw sys::Error("a symlink is not followed for its content");
  // O_NONBLOCK is for a FIFO that has taken the file's place.
  const int no_follow = file.follow() == sys::Follow::Yes ? 0 : O_NOFOLLOW;
  sys::Fd source = sys::open_file(file.path, O_RDONLY | O_NONBLOCK | no_follow);
  if (!source || ::fcntl(source.get(), F_SETFL, 0) != 0) sys::throw_errno("cannot read it");
  if (sys::stat_fd(source.get()).type != FileType::File) throw sys::Error("not a regular file");
  return source;
}

void copy_source(const Event& file, Partial& copy, const Worker& worker) {
  if (file.type == FileType::Symlink) {
    copy.link_to(sys::read_link(file.path));
  } else {
    const sys::Fd source = open_source(file);
    copy_content(file, source.get(), copy, worker);
    // As with cp -p, a file system that has no modes or times is no reason to fail.
    ::fchmod(copy.fd(), sys::stat_fd(source.get()).permissions);
  }
  const WallTime mtime = file.stamp.mtime;
  const std::array<timespec, 2> times{
      {{0, UTIME_OMIT}, {epoch_seconds(mtime), nanosecond_part(mtime)}}};
  ::utimensat(AT_FDCWD, copy.path().c_str(), times.data(), AT_SYMLINK_NOFOLLOW);
}

}  // namespace dirwatch
