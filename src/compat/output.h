#pragma once

#include <string>
#include <string_view>

#include "compat/options.h"
#include "sys/fd.h"
#include "sys/poller.h"

namespace dirwatch::compat {

/// Where records go: stdout, the file of -o, or nowhere with -qq. Writes end between records and
/// fit a pipe's atomic size, so that several watchers can share one reader. A write waits for a
/// slow reader, and throws if it fails. SIGPIPE must be ignored.
class Output {
 public:
  /// Throws if the file cannot be opened.
  explicit Output(const Options& options);

  void add(std::string_view record);
  void flush();

  /// Has `poller` end its wait if the reader goes; check_reader() then takes note.
  void prepare(sys::Poller& poller) const;
  void check_reader(const sys::Poller& poller);
  bool has_lost_reader() const { return has_lost_reader_; }

 private:
  sys::Fd file_;
  int fd_ = STDOUT_FILENO;
  bool discards_;
  bool has_lost_reader_ = false;
  std::string unwritten_;
};

}  // namespace dirwatch::compat
