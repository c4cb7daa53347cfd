#include <fcntl.h>
#include <sys/ioctl.h>

#include <climits>

#include "deliver/records/sink.h"
#include "sys/directory.h"
#include "sys/poller.h"

namespace dirwatch {
namespace {

/// Stdout, or one file that is appended to.
///
/// O_NONBLOCK would spread to every process that shares the descriptor. Instead a pipe is written
/// only when poll(2) finds room, and only as much as that promises.
class StreamSink final : public Sink {
 public:
  StreamSink(std::string path, std::string terminator)
      : path_(std::move(path)), terminator_(std::move(terminator)) {
    open();
    // Stdout is written at once even if it is a file, to keep its order with what commands print.
    may_block_ = is_own_file();
  }

  bool may_block() const override { return may_block_; }
  int fd() const override { return file_ ? file_.get() : STDOUT_FILENO; }
  bool is_terminal() const override { return is_terminal_; }
  void close() override { file_.close(); }

  size_t write(std::string_view records, const std::string& /*batch*/) override {
    size_t done = 0;
    while (done < records.size() &&
           (is_regular_ || may_block_ || sys::wait_for(fd(), POLLOUT) != 0)) {
      const std::string_view piece = next_piece(records.substr(done));
      const ssize_t written = ::write(fd(), piece.data(), piece.size());
      if (written < 0 && errno == EAGAIN) break;
      if (written < 0) fail(static_cast<off_t>(done));
      done += static_cast<size_t>(written);
      is_synced_ = false;
    }
    return done;
  }

  /// The reader is looked for first: once it has gone, the count is final.
  Backlog backlog() const override {
    if (!is_pipe_) return {};
    const bool has_reader = (sys::wait_for(fd(), 0) & POLLERR) == 0;
    int bytes = 0;
    ::ioctl(fd(), FIONREAD, &bytes);
    return {static_cast<uint64_t>(bytes), has_reader};
  }

  void reopen() override {
    sync();
    open();
  }

  std::vector<Segment> sync() override {
    if (!is_own_file() || is_synced_) return {};
    if (::fdatasync(fd()) != 0) sys::throw_errno("cannot write {}", path_);
    sys::sync_directory(std::string(sys::parent_of(path_)));
    is_synced_ = true;
    return {};
  }

 private:
  bool is_own_file() const { return file_ && is_regular_; }

  void open() {
    if (!path_.empty()) {
      sys::Fd file = sys::open_file(path_, O_WRONLY | O_APPEND | O_CREAT);
      if (!file) sys::throw_errno("cannot write {}", path_);
      file_ = std::move(file);
    }
    const sys::FileInfo info = sys::stat_fd(fd());
    is_regular_ = info.type == FileType::File;
    is_pipe_ = ::fcntl(fd(), F_GETPIPE_SZ) > 0;
    is_terminal_ = ::isatty(fd()) != 0;
    if (!is_own_file()) return;

    // Even if it is empty: at the first close, the kernel learns whether a FUSE server wants to
    // hear of closes. If that were left to the exit, a server that hangs would keep the process
    // alive.
    const sys::Fd reader = sys::open_file(path_, O_RDONLY);
    // A crash can leave half a record, which must not spoil the next one.
    char last = 0;
    const bool is_torn = ::pread(reader.get(), &last, 1, static_cast<off_t>(info.size) - 1) == 1 &&
                         last != '\n' && last != '\0';
    if (is_torn && !sys::write_all(fd(), terminator_)) sys::throw_errno("cannot write {}", path_);
  }

  /// A piece ends with a record where it can, since commands may be writing to the same place.
  std::string_view next_piece(std::string_view rest) const {
    constexpr size_t kTerminalRoom = 256;  // What one that polls as writable is sure to take.
    const size_t room = is_terminal_ ? kTerminalRoom : PIPE_BUF;
    if (is_regular_ || rest.size() <= room) return rest;
    const size_t last = rest.substr(0, room).rfind(terminator_);
    return rest.substr(0, last == std::string_view::npos ? room : last + terminator_.size());
  }

  [[noreturn]] void fail(off_t written) const {
    const int error = errno;
    if (!file_ && (error == EPIPE || error == ECONNRESET)) throw ReaderGone("stdout has no reader");
    if (is_own_file() && written > 0) {
      const off_t end = ::lseek(fd(), 0, SEEK_CUR);
      const bool nobody_wrote_since = end == static_cast<off_t>(sys::stat_fd(fd()).size);
      if (nobody_wrote_since) std::ignore = ::ftruncate(fd(), end - written);
    }
    throw sys::Error("cannot write {}: {}", file_ ? path_ : "to stdout", sys::describe(error));
  }

  std::string path_;  ///< Empty for stdout.
  std::string terminator_;
  sys::Fd file_;
  bool may_block_ = false;
  bool is_regular_ = false;
  bool is_pipe_ = false;
  bool is_terminal_ = false;
  bool is_synced_ = true;
};

}  // namespace

std::shared_ptr<Sink> open_stream_sink(const DeliveryOptions& options) {
  return std::make_shared<StreamSink>(options.output_file, options.records.terminator);
}

}  // namespace dirwatch
