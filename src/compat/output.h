#pragma once

#include "compat/options.h"
#include "sys/fd.h"

namespace dirwatch::compat {

/// Where records go: stdout, the file of -o, or nowhere with -qq. Writes end between records and
/// fit a pipe's atomic size, so that several watchers can share one reader. A write waits for a
/// slow reader, and throws if it fails. SIGPIPE must be ignored.
class Output {
 public:
  /// Throws if the file cannot be opened.
  explicit Output(const Options& options);

  void add(std::string_view watched, const sys::InotifyEvent& event);
  void flush() { write(unwritten_.size()); }

  /// Negative if the records are discarded. A poll finds an error on it once the reader has gone.
  int fd() const { return fd_; }
  bool has_lost_reader() const { return has_lost_reader_; }

 private:
  void write(size_t size);

  const Layout& layout_;
  sys::Fd file_;
  int fd_ = STDOUT_FILENO;
  bool has_lost_reader_ = false;
  std::string unwritten_;
};

}  // namespace dirwatch::compat
