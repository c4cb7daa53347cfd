#include "compat/output.h"

#include <fcntl.h>

#include <climits>

#include "sys/error.h"
#include "sys/file.h"

namespace dirwatch::compat {
namespace {

sys::Fd open_outfile(const std::string& path, bool must_exist) {
  if (const int error = must_exist ? sys::stat_path(path, sys::Follow::Yes).error : 0) {
    throw sys::Error("{}: {}", sys::describe(error), sys::printable(path));
  }
  sys::Fd file = sys::open_file(path, O_WRONLY | O_CREAT | O_APPEND, 0600);
  if (!file) throw sys::Error("Failed to open output file {}", sys::printable(path));
  return file;
}

}  // namespace

Output::Output(const Options& options) : discards_(options.quietness > 1) {
  if (options.outfile) {
    file_ = open_outfile(*options.outfile, options.daemon);
    fd_ = file_.get();
  }
  // Closing stdout (`>&-`) is a way of asking for the exit status alone.
  if ((::fcntl(fd_, F_GETFL) & O_ACCMODE) == O_RDONLY) discards_ = true;
}

void Output::add(std::string_view record) {
  if (discards_) return;
  if (unwritten_.size() + record.size() > PIPE_BUF) flush();
  unwritten_ += record;
}

void Output::flush() {
  for (std::string_view rest = unwritten_; !rest.empty() && !has_lost_reader_;) {
    const ssize_t written = ::write(fd_, rest.data(), rest.size());
    if (written >= 0) {
      rest.remove_prefix(static_cast<size_t>(written));
    } else if (errno == EPIPE) {
      has_lost_reader_ = true;
    } else if (errno == EAGAIN) {
      sys::Poller poller;
      poller.add(fd_, POLLOUT);
      poller.wait();
    } else {
      sys::throw_errno("Couldn't write events");
    }
  }
  unwritten_.clear();
}

void Output::prepare(sys::Poller& poller) const {
  if (!discards_) poller.add(fd_, 0);
}

void Output::check_reader(const sys::Poller& poller) {
  if (poller.found(fd_) != 0) has_lost_reader_ = true;
}

}  // namespace dirwatch::compat
