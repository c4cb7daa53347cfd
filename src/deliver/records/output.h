#pragma once

#include <deque>
#include <list>

#include "deliver/records/formatter.h"
#include "deliver/records/sink.h"
#include "sys/background.h"

namespace dirwatch {

/// The last stage: prints the record of each receipt, and acknowledges the receipt once every
/// record up to its own has been written. A pipe is written at once, and a file by a job.
///
/// A reader can die with records still in its pipe. So where acknowledgements are kept, a record in
/// a pipe counts only once it has been read.
class Output {
 public:
  using Acknowledge = std::function<void(Receipt&&)>;

  /// `acknowledge` may be empty.
  Output(const DeliveryOptions& options, const PathCounts& counts, std::shared_ptr<Sink> sink,
         std::shared_ptr<sys::Executor> executor, Acknowledge acknowledge);

  void take(Receipt&& receipt);
  /// Prints the line that --until has found, in place of a record.
  void take_line(std::string_view line);
  void end_scan(const std::string& batch);
  void end_batch(const std::string& batch);
  void reopen();

  /// Writes to a pipe, or takes in what a job has written. Throws if a write has failed; unless
  /// that is a Shortage, nothing more is written.
  void collect();
  /// Starts a job. Nothing else may use the sink until is_busy() is over.
  void start();
  /// Gives up on what is not yet written.
  void abandon() { is_abandoned_ = true; }

  /// Whether a batch file is complete, and lacks only a checkpoint to be published.
  bool awaits_checkpoint() const { return complete_files_ > 0; }
  void on_published() { complete_files_ = 0; }

  bool has_room() const;
  bool is_abandoned() const { return is_abandoned_; }
  bool is_busy() const { return job_.running(); }
  /// Whether start() would start a job.
  bool has_work() const;
  bool is_flushed() const { return is_written() && !awaits_reader(); }
  /// Whether acknowledgements wait for the reader of a pipe. Nothing wakes a writer when its pipe
  /// is read, so collect() has to be called again before long.
  bool awaits_reader() const { return has_reader_ && !is_abandoned_ && received_ < written_; }
  /// The descriptor that has no room for the rest, or -1.
  int blocked_fd() const { return is_written() || sink_->may_block() ? -1 : sink_->fd(); }

  /// How many bytes of records there have been.
  uint64_t printed() const { return printed_; }
  /// Whether any of the first so many is still on its way to a file. Waiting for a reader, who may
  /// never read, does not count.
  bool is_writing(uint64_t bytes = UINT64_MAX) const {
    return sink_->may_block() && !is_flushed() && written_ < bytes;
  }
  // How many receipts of delivered changes have been acknowledged, and how many wait for that.
  uint64_t delivered() const { return delivered_; }
  uint64_t unacknowledged() const { return taken_ - delivered_; }
  /// When the change of the first that waits was seen.
  std::optional<WallTime> oldest_unacknowledged() const;
  const std::shared_ptr<Sink>& sink() const { return sink_; }

 private:
  /// One call to the sink.
  struct Piece {
    enum class Kind : uint8_t { Records, BatchEnd, Reopen };

    Kind kind;
    std::string batch{};
    std::string records{};
  };
  /// How far a run of such calls has come.
  struct Writing {
    std::list<Piece> rest;
    size_t complete_files;
    uint64_t written = 0;
    std::exception_ptr error{};
    bool is_broken = false;  ///< That error will not pass.
    std::string spare{};
  };
  struct Pending {
    uint64_t after;      ///< So many bytes.
    uint64_t delivered;  ///< The count, with this one.
    WallTime seen;
    std::unique_ptr<Receipt> receipt;
  };

  bool is_written() const { return !is_busy() && (is_abandoned_ || pieces_.empty()); }
  static Writing write(Sink& sink, Writing writing);
  void print(const std::string& batch, const std::function<void(std::string&)>& append);
  void take_in(Writing writing);

  const DeliveryOptions& options_;
  std::shared_ptr<Sink> sink_;
  std::shared_ptr<sys::Executor> executor_;
  Acknowledge acknowledge_;
  Formatter formatter_;
  sys::Background<Writing> job_;
  std::list<Piece> pieces_;
  std::string spare_;  ///< The memory of a piece that is written, for the next one.
  std::deque<Pending> pending_;
  uint64_t printed_ = 0;
  uint64_t written_ = 0;
  uint64_t received_ = 0;  ///< Of what is written, all that is known to have left the pipe.
  uint64_t taken_ = 0;
  uint64_t delivered_ = 0;
  size_t complete_files_ = 0;
  bool has_reader_ = false;
  bool is_abandoned_ = false;
};

}  // namespace dirwatch
