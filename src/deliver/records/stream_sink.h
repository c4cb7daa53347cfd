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

  size_t write(std::string_view records, const std::string& batch) override;
  bool may_block() const override { return may_block_; }
  int fd() const override { return file_ ? file_.get() : STDOUT_FILENO; }
  Backlog backlog() const override;
  bool is_terminal() const override { return is_terminal_; }
  void reopen() override;
  std::vector<Segment> sync() override;
  void close() override { file_.close(); }

 private:
  void open();
  void end_torn_record();
  std::string_view next_piece(std::string_view rest) const;
  [[noreturn]] void fail(size_t written);

  std::string path_;
  std::string terminator_;
  sys::Fd file_;
  bool may_block_ = false;
  bool is_regular_ = false;
  bool is_pipe_ = false;
  bool is_terminal_ = false;
  bool synced_ = true;
};

}  // namespace dirwatch
