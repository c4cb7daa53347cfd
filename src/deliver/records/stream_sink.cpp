#include "deliver/records/stream_sink.h"

#include <fcntl.h>
#include <sys/ioctl.h>

#include <climits>

#include "sys/directory.h"
#include "sys/poller.h"

namespace dirwatch {
namespace {

/// What a terminal that polls as writable is sure to take.
constexpr size_t kTerminalRoom = 256;

}  // namespace

StreamSink::StreamSink(std::string path, std::string terminator)
    : path_(std::move(path)), terminator_(std::move(terminator)) {
  open();
  // Stdout is written at once even if it is a file, to keep its order with what commands print.
  may_block_ = file_ && is_regular_;
}

void StreamSink::open() {
  if (!path_.empty()) {
    sys::Fd file = sys::open_file(path_, O_WRONLY | O_APPEND | O_CREAT);
    if (!file) sys::throw_errno("cannot write {}", path_);
    file_ = std::move(file);
  }
  is_regular_ = sys::stat_fd(fd()).type == FileType::File;
  is_pipe_ = ::fcntl(fd(), F_GETPIPE_SZ) > 0;
  is_terminal_ = ::isatty(fd()) != 0;
  if (file_ && is_regular_) end_torn_record();
}

/// A crash can leave half a record, which must not spoil the next one.
void StreamSink::end_torn_record() {
  const auto size = static_cast<off_t>(sys::stat_fd(fd()).size);
  // Even if it is empty: at the first close, the kernel learns whether a FUSE server wants to hear
  // of closes. If that were left to the exit, a server that hangs would keep the process alive.
  const sys::Fd reader = sys::open_file(path_, O_RDONLY);
  char last = 0;
  if (size > 0 && ::pread(reader.get(), &last, 1, size - 1) == 1 && last != '\n' && last != '\0' &&
      !sys::write_all(fd(), terminator_)) {
    sys::throw_errno("cannot write {}", path_);
  }
}

size_t StreamSink::write(std::string_view records, const std::string& /*batch*/) {
  std::string_view rest = records;
  while (!rest.empty() && (is_regular_ || may_block_ || sys::wait_for(fd(), POLLOUT) != 0)) {
    const std::string_view piece = next_piece(rest);
    const ssize_t written = ::write(fd(), piece.data(), piece.size());
    if (written < 0 && errno == EAGAIN) break;
    if (written < 0) fail(records.size() - rest.size());
    rest.remove_prefix(static_cast<size_t>(written));
    synced_ = false;
  }
  return records.size() - rest.size();
}

/// The reader is looked for first: once it has gone, the count is final.
Sink::Backlog StreamSink::backlog() const {
  if (!is_pipe_) return {};
  const bool has_reader = (sys::wait_for(fd(), 0) & POLLERR) == 0;
  int bytes = 0;
  ::ioctl(fd(), FIONREAD, &bytes);
  return {static_cast<uint64_t>(bytes), has_reader};
}

/// A piece ends with a record where it can, since commands may be writing to the same place.
std::string_view StreamSink::next_piece(std::string_view rest) const {
  const size_t room = is_terminal_ ? kTerminalRoom : PIPE_BUF;
  if (is_regular_ || rest.size() <= room) return rest;
  const std::string_view piece = rest.substr(0, room);
  const size_t last = piece.rfind(terminator_);
  return last == std::string_view::npos ? piece : piece.substr(0, last + terminator_.size());
}

void StreamSink::fail(size_t written) {
  const int error = errno;
  if (!file_ && (error == EPIPE || error == ECONNRESET)) throw ReaderGone("stdout has no reader");
  if (file_ && is_regular_ && written > 0) {
    const off_t end = ::lseek(fd(), 0, SEEK_CUR);
    const bool nobody_wrote_since = end == static_cast<off_t>(sys::stat_fd(fd()).size);
    if (nobody_wrote_since) std::ignore = ::ftruncate(fd(), end - static_cast<off_t>(written));
  }
  throw sys::Error("cannot write {}: {}", file_ ? path_ : "to stdout", sys::describe(error));
}

void StreamSink::reopen() {
  sync();
  open();
}

std::vector<Segment> StreamSink::sync() {
  if (file_ && is_regular_ && !synced_) {
    if (::fdatasync(fd()) != 0) sys::throw_errno("cannot write {}", path_);
    sys::sync_directory(std::string(sys::parent_of(path_)));
    synced_ = true;
  }
  return {};
}

}  // namespace dirwatch
