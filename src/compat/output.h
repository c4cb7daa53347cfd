#pragma once

#include <fcntl.h>

#include <climits>

#include "compat/options.h"
#include "sys/error.h"
#include "sys/fd.h"
#include "sys/file.h"

namespace dirwatch::compat {

/// Where records go: stdout, the file of -o, or nowhere with -qq. Writes end between records and
/// fit a pipe's atomic size, so that several watchers can share one reader. A write waits for a
/// slow reader, and throws if it fails. SIGPIPE must be ignored.
class Output {
 public:
  /// Throws if the file cannot be opened.
  explicit Output(const Options& options) : layout_(options.layout) {
    if (options.outfile) {
      const std::string& path = *options.outfile;
      if (const int error = options.daemon ? sys::stat_path(path, sys::Follow::Yes).error : 0) {
        throw sys::Error("{}: {}", sys::describe(error), sys::printable(path));
      }
      file_ = sys::open_file(path, O_WRONLY | O_CREAT | O_APPEND, 0600);
      if (!file_) throw sys::Error("Failed to open output file {}", sys::printable(path));
      fd_ = file_.get();
    }
    // Closing stdout (`>&-`) is a way of asking for the exit status alone.
    if (options.messages.quietness > 1 || !sys::is_writable(fd_)) fd_ = -1;
  }

  void add(std::string_view watched, const sys::InotifyEvent& event) {
    if (fd_ < 0) return;
    const size_t earlier = unwritten_.size();
    layout_.append(unwritten_, watched, event);
    if (unwritten_.size() > PIPE_BUF) write(earlier);
  }

  void flush() { write(unwritten_.size()); }

  /// Negative if the records are discarded. A poll finds an error on it once the reader has gone.
  int fd() const { return fd_; }
  bool has_lost_reader() const { return has_lost_reader_; }

 private:
  void write(size_t size) {
    if (!has_lost_reader_ && !sys::write_all(fd_, {unwritten_.data(), size})) {
      if (errno != EPIPE) sys::throw_errno("Couldn't write events");
      has_lost_reader_ = true;
    }
    unwritten_.erase(0, size);
  }

  const Layout& layout_;
  sys::Fd file_;
  int fd_ = STDOUT_FILENO;
  bool has_lost_reader_ = false;
  std::string unwritten_;
};

}  // namespace dirwatch::compat
