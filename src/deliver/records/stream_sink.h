#pragma once

#include "deliver/records/sink.h"
#include "sys/fd.h"

namespace dirwatch {

/// Stdout, or one file that is appended to.
///
/// O_NONBLOCK would spread to every process that shares the descriptor. Instead a pipe is written
/// only when poll(2) finds room, and only as much as that promises.
class StreamSink final : public Sink {
 public:
  /// An empty `path` is stdout. Throws if the file cannot be opened.
  StreamSink(std::string path, std::string terminator);

  void add(std::string_view record, const Batch& /*batch*/) override { unwritten_ += record; }
  void flush() override;
  size_t backlog() const override { return unwritten_.size(); }
  bool has_room() const override { return backlog() < kMaxBacklog; }
  bool is_terminal() const override { return is_terminal_; }
  void prepare(sys::Poller& poller) const override;
  void reopen() override;
  std::vector<Segment> sync() override;

 private:
  int fd() const { return file_ ? file_.get() : STDOUT_FILENO; }
  void open();
  void end_torn_record();
  std::string_view next_piece(std::string_view rest) const;
  [[noreturn]] void fail(size_t written);

  std::string path_;
  std::string terminator_;
  sys::Fd file_;
  bool is_regular_ = false;
  bool is_terminal_ = false;
  bool synced_ = true;
  std::string unwritten_;
};

}  // namespace dirwatch
