#pragma once

#include <deque>

#include "deliver/records/formatter.h"
#include "deliver/records/sink.h"

namespace dirwatch {

/// The last stage: prints the record of each receipt, and acknowledges the receipt once every
/// record up to its own has been written.
class Output {
 public:
  using Acknowledge = std::function<void(const Receipt&)>;

  Output(const DeliveryOptions& options, const PathCounts& counts, std::shared_ptr<Sink> sink,
         Acknowledge acknowledge);

  void take(Receipt&& receipt);
  void end_scan(const std::string& batch);
  void end_batch(const std::string& batch);
  void reopen() { pieces_.push_back({Piece::Kind::Reopen}); }
  /// Throws if a write fails, and then writes no more.
  void flush();
  /// Gives up on what is not yet written.
  void abandon() { is_abandoned_ = true; }

  /// Whether a batch file is complete, and lacks only a checkpoint to be published.
  bool awaits_checkpoint() const { return complete_files_ > 0; }
  void on_published() { complete_files_ = 0; }

  bool has_room() const;
  bool is_flushed() const { return is_abandoned_ || pieces_.empty(); }
  /// How many receipts of delivered changes wait for their records.
  size_t unacknowledged() const { return unacknowledged_; }
  /// The descriptor that has no room for the rest, or -1.
  int blocked_fd() const { return is_flushed() ? -1 : sink_->fd(); }
  std::shared_ptr<Sink>& sink() { return sink_; }

 private:
  /// One call to the sink.
  struct Piece {
    enum class Kind : uint8_t { Records, BatchEnd, Reopen };

    Kind kind;
    std::string batch{};
    std::string records{};
  };
  struct Pending {
    uint64_t after;  ///< So many bytes.
    Receipt receipt;
  };

  void print(const std::string& batch, const std::function<void(std::string&)>& append);
  void acknowledge_written();

  const DeliveryOptions& options_;
  std::shared_ptr<Sink> sink_;
  Acknowledge acknowledge_;
  Formatter formatter_;
  std::deque<Piece> pieces_;
  std::deque<Pending> pending_;
  uint64_t printed_ = 0;
  uint64_t written_ = 0;
  size_t unacknowledged_ = 0;
  size_t complete_files_ = 0;
  bool is_abandoned_ = false;
};

/// Finishes the batch files of the last checkpoint, and opens the sink that the options name.
std::shared_ptr<Sink> open_sink(const DeliveryOptions& options,
                                const std::vector<Segment>& unpublished);

}  // namespace dirwatch
